"""From a module to an ELF object for Evergreen or Cayman."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from waveproof.backend.driving import Observer, Options, Output, Spread
from waveproof.backend.passes.flow import Flow
from waveproof.backend.passes.graph import Graph
from waveproof.backend.passes.rewrite import Rewriter
from waveproof.backend.passes.rewrite.rule import lemma
from waveproof.backend.r600.allocate import allocate
from waveproof.backend.r600.emit import Emitter
from waveproof.backend.r600.layout import KernelMemory, place_objects
from waveproof.backend.r600.machine import show_blocks
from waveproof.backend.r600.phis import connect_blocks
from waveproof.backend.r600.schedule.group import Decisions
from waveproof.backend.r600.schedule.order import Order
from waveproof.backend.r600.schedule.scheduler import schedule
from waveproof.backend.r600.schedule.shorten import shorten_clauses
from waveproof.backend.r600.select import Selection
from waveproof.backend.r600.structure import Structure
from waveproof.specs.errors import Unsupported
from waveproof.specs.ir.program import Kernel, Module
from waveproof.specs.lemmas import r600 as r600_lemmas
from waveproof.specs.r600 import accesses
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.encoding.listing import listing
from waveproof.specs.r600.encoding.objects import write_object
from waveproof.specs.r600.lower import lower
from waveproof.specs.r600.schedules import Shortener
from waveproof.specs.terms.words import words
from waveproof.specs.witness import KernelWitness, stored

OPTIONAL_PASSES = ("shorten-clauses",)

_FEATURES = frozenset({"minmax", "flush_f32"})
_REWRITES = tuple(
    lemma(name)
    for name in (
        "fmuladd.split",  # MULADD_IEEE can have any slot, and every chip has it
        "canonical.result",
        *(each.name for each in r600_lemmas.LEMMAS),
    )
)


@dataclass
class Record:
    """What compiling a kernel leaves beside its code. `shortest` has the word at which each clause
    starts that -O3 proved to have the fewest groups."""

    witness: KernelWitness = field(default_factory=KernelWitness)
    decisions: Decisions | None = None
    shortest: list[int] = field(default_factory=list)


@dataclass
class RecordedOutput(Output):
    """An object file, with a record for each kernel."""

    records: dict[str, Record]


def compile_module(
    module: Module,
    chip: Chip,
    options: Options,
    spread: Spread = map,
    solver: Shortener | None = None,
) -> RecordedOutput:
    options.require_optional(OPTIONAL_PASSES)
    solver = solver if options.runs("shorten-clauses") else None
    data, placed = bytearray(), []
    for kernel in module.kernels:
        with _named_in_refusals(kernel):
            placed.append((kernel, place_objects(kernel, chip, data)))
    compiled = list(spread(partial(_compile_placed, chip, options, solver), placed))
    kernels = [kernel for kernel, _ in compiled]
    records = {kernel.name: record for kernel, record in compiled}
    witnesses = {name: record.witness for name, record in records.items()}
    hints = stored.pack(witnesses) if options.with_witness else None
    shortest = {name: record.shortest for name, record in records.items()}
    assembly = partial(listing, chip, kernels, bytes(data), shortest)
    return RecordedOutput(write_object(chip, kernels, bytes(data), hints), assembly, records)


@contextmanager
def _named_in_refusals(kernel: Kernel) -> Iterator[None]:
    try:
        yield
    except Unsupported as error:
        raise Unsupported(f"kernel {kernel.name}: {error}") from None


def _compile_placed(
    chip: Chip,
    options: Options,
    solver: Shortener | None,
    placed: tuple[Kernel, KernelMemory],
) -> tuple[P.MachineKernel, Record]:
    source, places = placed
    record = Record(decisions={} if options.with_witness else None)
    with _named_in_refusals(source):
        return _compile(source, chip, places, record, options.after, solver), record


def _compile(
    source: Kernel,
    chip: Chip,
    places: KernelMemory,
    record: Record,
    show: Observer,
    solver: Shortener | None,
) -> P.MachineKernel:
    record.witness.layout, private, local_size = places
    kernel = lower(source, record.witness.layout).kernel
    flow = Flow(kernel)
    structure = Structure(kernel, flow)
    rewriter = Rewriter(_FEATURES, {}, _REWRITES)
    rewriter.survey(kernel)
    graph = Graph(
        kernel,
        flow,
        lambda statement: [rewriter.normal(term) for term in accesses.operands(statement)],
        lambda term: [rewriter.normal(word) for word in words(term)],
    )
    graph.place(rewriter.memo)
    record.witness.steps = rewriter.steps
    show("rewrite", graph.show)
    for is_short_of_registers in (False, True):
        selection = Selection(graph, structure, chip, rewriter.known, private)
        connect_blocks(selection, flow)
        show("select", partial(show_blocks, selection.blocks))
        orders = [Order(selection.blocks[block]) for block in flow.order]
        least = max(order.peak for order in orders)
        for order in orders:
            schedule(
                order, chip, least if is_short_of_registers else _roomy(least), record.decisions
            )
            if solver and not is_short_of_registers:
                shorten_clauses(order.code, chip, solver, record.decisions)
        show("schedule", partial(show_blocks, selection.blocks))
        registers = allocate([order.code for order in orders], private)
        if registers <= P.USABLE_REGISTERS:
            break
    else:
        raise Unsupported(f"it needs {registers} registers; the limit is {P.USABLE_REGISTERS}")
    emitter = Emitter(selection.blocks, chip, selection.next)
    code = emitter.run(structure.body)
    emitter.add_hints(record.witness)
    record.shortest = [clause.groups[0].address // P.WORD for clause in emitter.shortest]
    stack, parameters = emitter.stack_entries(), P.parameters_of(kernel.arguments)
    return P.MachineKernel(kernel.name, code, registers, stack, local_size, parameters)


def _roomy(least: int) -> int:
    """How many values a schedule may keep live, so that it has work to fill its groups with."""
    return least + least // 4 + 12
