"""From a module to an ELF object for Evergreen or Cayman."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from waveproof.backend.passes.flow import Flow
from waveproof.backend.passes.graph import Graph
from waveproof.backend.passes.layout import lay_out, round_up
from waveproof.backend.passes.rewrite import Rewriter
from waveproof.backend.passes.rewrite.rule import lemma
from waveproof.backend.r600.allocate import allocate
from waveproof.backend.r600.emit import Emitter
from waveproof.backend.r600.group import Decisions
from waveproof.backend.r600.machine import AluRun, Code, show_op
from waveproof.backend.r600.order import Order
from waveproof.backend.r600.phis import connect_blocks
from waveproof.backend.r600.schedule import schedule
from waveproof.backend.r600.select import Selection
from waveproof.backend.r600.structure import Structure
from waveproof.specs import witness_format
from waveproof.specs.errors import Unsupported
from waveproof.specs.ir.program import Kernel, Module, Space
from waveproof.specs.lemmas import r600 as r600_lemmas
from waveproof.specs.r600 import abi, accesses
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.listing import listing
from waveproof.specs.r600.lower import lower
from waveproof.specs.r600.objects import write_object
from waveproof.specs.terms.words import words
from waveproof.specs.witness import KernelWitness

Observer = Callable[[str, Callable[[], str]], None]

_FEATURES = frozenset({"minmax", "flush_f32"})
_REWRITES = tuple(
    lemma(name)
    for name in (
        "fmuladd.split",  # MULADD_IEEE can have any slot, and every chip has it
        "canonical.result",
        *(each.name for each in r600_lemmas.LEMMAS),
    )
)
_NULL_GUARD = 16  # bytes before the first constant, so that none has the address of null
# A schedule may keep more values live than it must: this share more, and this many. Tried in turn.
_SLACK = ((0.25, 8), (0.0, 0))


class Compiled(NamedTuple):
    """`decisions` has, for each kernel, all that the bundler decided about ports and constants."""

    binary: bytes
    assembly: Callable[[], str]
    decisions: dict[str, Decisions]


def compile_module(
    module: Module, chip: Chip, *, with_witness: bool, observer: Observer | None = None
) -> Compiled:
    data = bytearray()
    kernels, witnesses, decisions = [], {}, {}
    for kernel in module.kernels:
        witness, log = KernelWitness(), Decisions() if with_witness else None
        try:
            kernels.append(_compile_kernel(kernel, chip, data, witness, log, observer))
        except Unsupported as error:
            raise Unsupported(f"kernel {kernel.name}: {error}") from None
        witnesses[kernel.name], decisions[kernel.name] = witness, log or {}
    hints = witness_format.pack(witnesses) if with_witness else None
    binary = write_object(chip, kernels, bytes(data), hints)
    return Compiled(binary, lambda: listing(chip, kernels, bytes(data)), decisions)


def _compile_kernel(
    source: Kernel,
    chip: Chip,
    data: bytearray,
    witness: KernelWitness,
    decisions: Decisions | None,
    observer: Observer | None,
) -> P.MachineKernel:
    show = observer or (lambda stage, text: None)
    witness.layout, private, local_size = _place_objects(source, chip, data)
    kernel = lower(source, witness.layout).kernel
    flow = Flow(kernel)
    structure = Structure(kernel, flow)
    rewriter = Rewriter(_FEATURES, {}, _REWRITES)
    graph = Graph(
        kernel,
        flow,
        lambda statement: [rewriter.normal(term) for term in accesses.operands(statement)],
        lambda term: [rewriter.normal(word) for word in words(term)],
    )
    graph.place(rewriter.memo)
    show("rewrite", graph.show)
    for share, extra in _SLACK:
        selection = Selection(graph, structure, chip, rewriter.known, private)
        connect_blocks(selection, flow)
        blocks = [selection.blocks[block] for block in flow.order]
        show("select", lambda: _show_blocks(flow, blocks))  # noqa: B023 (called at once)
        orders = [Order(code) for code in blocks]
        least = max(order.peak for order in orders)
        for order in orders:
            schedule(order, chip, least + int(share * least) + extra, decisions)
        show("schedule", lambda: _show_blocks(flow, blocks))  # noqa: B023
        registers = allocate(blocks, private)
        if registers <= P.USABLE_REGISTERS:
            break
    else:
        raise Unsupported(f"it needs {registers} registers; the limit is {P.USABLE_REGISTERS}")
    emitter = Emitter(selection.blocks, chip, selection.next)
    code = emitter.run(structure.body)
    emitter.add_hints(witness)
    witness.steps = rewriter.steps
    stack = -(-emitter.stack_elements // P.ENTRY_ELEMENTS)
    if stack > P.MAX_STACK_ENTRIES:
        raise Unsupported(f"it needs {stack} stack entries; the limit is {P.MAX_STACK_ENTRIES}")
    return P.MachineKernel(kernel.name, code, registers, stack, local_size)


def _place_objects(
    kernel: Kernel, chip: Chip, data: bytearray
) -> tuple[dict[str, int], range, int]:
    """Each object's address, the registers of private memory, and the size of LDS."""
    layout = lay_out(kernel)
    if layout.local_size > chip.local_size:
        raise Unsupported(
            f"it needs {layout.local_size} bytes of LDS; the limit is {chip.local_size}"
        )
    align = max((o.align for o in kernel.objects if o.space == Space.PRIVATE), default=1)
    bases = {Space.LOCAL: 0, Space.PRIVATE: round_up(abi.ROW_BYTES * abi.FIRST_PRIVATE_ROW, align)}
    end = bases[Space.PRIVATE] + layout.private_size
    private = range(bases[Space.PRIVATE] // abi.ROW_BYTES, -(-end // abi.ROW_BYTES))
    if private.stop > P.USABLE_REGISTERS:
        raise Unsupported(
            f"{layout.private_size} bytes of private memory need {len(private)} registers; "
            f"the limit is {P.USABLE_REGISTERS - private.start}"
        )
    if layout.data:
        data += bytes(round_up(max(len(data), _NULL_GUARD), layout.data_align) - len(data))
    addresses = {
        item.name: bases.get(item.space, len(data)) + layout.offsets[item.name]
        for item in kernel.objects
    }
    data += layout.data + bytes(-len(layout.data) % 4)
    return addresses, private, layout.local_size


def _show_blocks(flow: Flow, blocks: Sequence[Code]) -> str:
    lines = []
    for number, code in zip(flow.order, blocks, strict=True):
        lines.append(f"block {number}:")
        for step in code.steps or code.ops:
            groups = (
                [[p.op for p in g] for g in step.groups] if isinstance(step, AluRun) else [[step]]
            )
            lines += ["  " + " | ".join(map(show_op, group)) for group in groups]
    return "\n".join(lines) + "\n"
