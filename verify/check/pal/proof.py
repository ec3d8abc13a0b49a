"""The proof of a PAL shader.

Each effect is restated as an atomic exchange of its words, which is also what the instructions
mean. The proof for kernels then shows that a lane has each effect once, in order, with the IR's
operands. What the effects ask of the wave as a whole is checked here.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

from waveproof.specs.assumptions import assumption
from waveproof.specs.gcn.abi import pal
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Instruction, Register
from waveproof.specs.gcn.meaning import graphics
from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.gcn.timing.footprint import immediate
from waveproof.specs.ir import inputs
from waveproof.specs.ir import shader_effects as E
from waveproof.specs.ir.cfg import reverse_postorder
from waveproof.specs.ir.program import Atomic, Intrinsic, Kernel, Shader, Statement
from waveproof.specs.objects.model import CodeObject, LoadedKernel
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Covers, Holds, KernelWitness, Location
from waveproof.verify.check import gcn
from waveproof.verify.check.gcn import launch
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.gcn.memory.accesses import Accesses
from waveproof.verify.check.gcn.memory.scratch import Scratch, scratch_setup
from waveproof.verify.check.gcn.parts import Parts, WitnessGuide
from waveproof.verify.check.gcn.wave import SingleMasks, Wave
from waveproof.verify.check.pal.code import restate
from waveproof.verify.check.pal.launch import ShaderLaunch
from waveproof.verify.check.refinement.equality import ShapeProver
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.memory import cite
from waveproof.verify.check.refinement.roots import Roots
from waveproof.verify.check.refinement.source import SourceKernel
from waveproof.verify.check.verdict import KernelVerdict, Tier

_FIRST_PARAMETER_TARGET = 32


def check_shader(shader: Kernel, image: CodeObject, witness: KernelWitness | None) -> KernelVerdict:
    verdict = gcn.check_kernel(shader, image, witness, _shader_parts)
    return replace(verdict, tiers=(Tier.PAL,))


def _shader_parts(kernel: Kernel, image: CodeObject, witness: KernelWitness) -> Parts:
    shader, started = pal.shader_of(kernel), ShaderLaunch(kernel, image)
    loaded = started.loaded
    layout = launch.check_layout(kernel, image, loaded, witness)
    source = SourceKernel(
        with_exchanges(kernel, loaded.target), witness.steps, layout, ShapeProver(Roots())
    )
    source.refuse_lane_operations("in a shader")
    source.refuse_assembly("in a shader")
    code = Code(image, loaded, witness, [partial(restate, image, loaded, shader, witness.cuts)])
    started.check_code(code)
    setup = shader_scratch(loaded, shader)
    accesses = shader_accesses(code, source, setup)
    effects = Effects(kernel, code, source, accesses)
    return Parts(
        source,
        code,
        WitnessGuide(witness, code.entry),
        at_entry=pal.entry_registers(source.kernel, started.placed, bool(setup)),
        at_every_cut=setup or (),
        accesses=accesses,
        carry_out=effects.carry_out,
        masks=SingleMasks(code),
        final_checks=[effects.check_whole_wave],
        assumptions=shader_assumptions(started, setup),
    )


def shader_scratch(loaded: LoadedKernel, shader: Shader) -> list[Holds] | None:
    if not (setup := scratch_setup(loaded)):
        return setup
    address = pal.scratch_address(shader)
    return [Holds(at, T.extract(address, 32 * n, 32)) for n, (at, _) in enumerate(setup)]


def shader_accesses(code: Code, source: SourceKernel, setup: list[Holds] | None) -> Accesses:
    table = partial(_table_entry, source.kernel, code, bool(setup))
    return Accesses(code, source, Scratch(code, source, setup), table)


def shader_assumptions(started: ShaderLaunch, setup: list[Holds] | None) -> list[str]:
    return [*started.assumed, *[assumption("shader-scratch")] * bool(setup)]


def with_exchanges(kernel: Kernel, target: Target) -> Kernel:
    blocks = [
        replace(block, statements=[_exchange(each, target) for each in block.statements])
        for block in kernel.blocks
    ]
    return replace(kernel, blocks=blocks)


def _exchange(effect: Statement, target: Target) -> Statement:
    if not isinstance(effect, Intrinsic) or not E.is_effect(effect):
        return effect
    words = list(effect.args)
    if effect.name == E.EXPORT:
        # A chip that lacks compression cannot do such an export in any other way.
        words[2] = T.and_(words[2], pal.export_flags(target) | E.COMPRESSED)
    elif effect.name.startswith(E.BUFFER):
        words[1] = T.and_(words[1], pal.cache_bits(target))
    return Atomic(
        number=effect.number,
        source=effect.source,
        operation=effect.name,
        space=graphics.space_of(effect.name),
        address=graphics.NOWHERE,
        size=4 * len(words),
        align=16,
        value=graphics.record(words),
        result=T.zext(T.concat(*effect.results) if effect.results else T.FALSE, 32 * len(words)),
    )


def _table_entry(
    kernel: Kernel, code: Code, has_scratch: bool, lane: Lane, inst: Instruction, transfer: Transfer
) -> Term:
    """A shader has no segments, but may read the scratch entry of the driver's table."""
    shader, (pointer, offset) = pal.shader_of(kernel), T.split_offset(transfer.address)
    low = inputs.shader_word("s", pal.table_register(shader))
    is_entry = (offset, transfer.size) == (pal.scratch_entry_offset(shader.stage), 8)
    if has_scratch and is_entry and pointer in _table_pointers(kernel, code, low):
        return pal.SCRATCH_ENTRY
    raise Failure("memory", f"the load from {transfer.address} carries out no statement")


def _table_pointers(kernel: Kernel, code: Code, low: Term) -> list[Term]:
    if (high := pal.table_high_half(kernel)) is not None:
        return [T.concat(low, T.const(high, 32))]
    places = (at + 4 for at, inst in code.instructions.items() if inst.name == "s_getpc_b64")
    pcs = (T.add(inputs.DATA_POINTER, at - code.data_address) for at in places)
    return [T.concat(low, T.extract(pc, 32, 32)) for pc in pcs]


class Effects:
    """Checks what an effect asks beyond its exchange, which it hands to `accesses`."""

    def __init__(
        self, kernel: Kernel, code: Code, source: SourceKernel, accesses: Accesses
    ) -> None:
        self._code, self._source, self._accesses = code, source, accesses
        statements = (each for block in kernel.blocks for each in block.statements)
        self._effects = {
            s.number: s for s in statements if isinstance(s, Intrinsic) and E.is_effect(s)
        }
        self._return = [Covers(n) for n, each in self._effects.items() if each.name == E.RETURN]
        self._announced: dict[Intrinsic, int] = {}  # the address of each export and message

    def carry_out(
        self, lane: Lane, inst: Instruction, transfer: Transfer, covers: Sequence[Covers]
    ) -> Term:
        if not E.is_effect_name(transfer.kind):
            return self._accesses.carry_out(lane, inst, transfer, covers)
        covers = self._return if transfer.kind == E.RETURN else covers
        effect = self._effects.get(covers[0].statement) if len(covers) == 1 else None
        if effect is None or covers[0].shift or transfer.size != 4 * len(effect.args):
            raise Failure("effect", f"this {transfer.kind} carries out no statement of the IR")
        awaited = pal.awaited_before(effect, self._code.target)
        if pending := awaited and awaited - _certainly_idle(self._code, inst.address):
            counters = " and ".join(sorted(pending))
            raise Failure("effect", f"{cite(effect)} needs a wait for {counters}")
        is_announced = effect.name in (E.EXPORT, E.MESSAGE)
        if is_announced and self._announced.setdefault(effect, inst.address) != inst.address:
            raise Failure("effect", f"two instructions carry out {cite(effect)}")
        if inst.modifiers.get("offen") and inst.modifiers.get("offset"):
            self._check_offset(lane, inst)
        # The cache bits are among the words that are compared.
        return self._accesses.carry_out(lane, replace(inst, modifiers={}), transfer, covers)

    def _check_offset(self, lane: Lane, inst: Instruction) -> None:
        """A sum that is right only by wrapping would fail the range check."""
        vector = inst.operands[1]
        assert isinstance(vector, Register)
        offset = lane.registers.read(Location("v", vector.first))
        if not self._source.prover.holds(T.not_(T.slt(offset, 0)), lane.facts):
            raise Failure("effect", "the register with the offset may be negative")

    def check_copies(self, wave: Wave) -> None:
        """Unrolling copies an effect to each path, and the wave must still have it only once."""
        control, block_of = self._source.control, self._source.block_of
        for (one, first), (other, second) in combinations(self._announced.items(), 2):
            low, high = sorted(block_of[self._source.statements[s.number]] for s in (one, other))
            if one.source == other.source and first != second and not control.dominates(low, high):
                raise Failure("effect", f"two instructions may carry out {cite(one)}", second)

    def check_whole_wave(self, wave: Wave) -> None:
        """An export or a message also speaks for the wave, even if no lane is active."""
        code = self._code
        speaking = {a: i for a, i in code.instructions.items() if i.name in ("exp", "s_sendmsg")}
        known = set(self._announced.values())
        for address, inst in speaking.items():
            if address not in wave.exec_nonzero or address not in known:
                raise Failure("effect", "this may run with no lane active", address)
            # One lane's path cannot show that the wave makes no more trips than the IR's.
            if address in _reached_from(code, address):
                message = "an export or a message in a loop is outside what the proof covers"
                raise Failure("unmodelled", message, address)
            if inst.name == "exp" and inst.modifiers.get("done"):
                for later in sorted(_reached_from(code, address) & speaking.keys()):
                    if speaking[later].name == "exp" and _kind(speaking[later]) == _kind(inst):
                        raise Failure(
                            "effect", "this may follow the last export of its kind", later
                        )


def _certainly_idle(code: Code, address: int) -> frozenset[str]:
    """Like `idle_before`, with the counter of exports."""
    before = (code.idle_after[each] for each in code.predecessors[address])
    return code.idle_before(address) | frozenset({"expcnt"}).intersection(*before)


def _reached_from(code: Code, start: int) -> set[int]:
    successors = code.successors
    return {
        at for each in successors[start] for at in reverse_postorder(each, successors.__getitem__)
    }


def _kind(export: Instruction) -> str:
    """Each kind of export has a `done` of its own."""
    place = immediate(export)
    if place in E.POSITION_TARGETS:
        return "position"
    return (
        "parameter" if place >= _FIRST_PARAMETER_TARGET else "primitive" if place == 20 else "pixel"
    )
