"""The proof of a PAL shader.

Each effect is restated as an atomic exchange of its words, which is also what the instructions
mean. The proof for kernels then shows that a lane has each effect once, in order, with the IR's
operands. What the effects ask of the wave as a whole is checked here.
"""

from collections.abc import Sequence
from dataclasses import replace

from waveproof.specs.gcn.abi import pal
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Instruction, Register
from waveproof.specs.gcn.meaning import graphics
from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.gcn.timing.footprint import immediate
from waveproof.specs.ir import inputs
from waveproof.specs.ir import shader_effects as E
from waveproof.specs.ir.program import Atomic, Intrinsic, Kernel, Statement
from waveproof.specs.objects.model import CodeObject, LoadedKernel
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Covers, Holds, KernelWitness, Location
from waveproof.verify.check.gcn import launch
from waveproof.verify.check.gcn.accesses import Accesses
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.gcn.proof import Proof
from waveproof.verify.check.gcn.wave import Wave
from waveproof.verify.check.pal.code import ShaderCode
from waveproof.verify.check.pal.launch import ShaderLaunch
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.memory import cite
from waveproof.verify.check.refinement.source import Source

_SCRATCH = "the driver's table has the scratch memory's address, and the code is within one 4 GiB"
_FIRST_PARAMETER_TARGET = 32


class ShaderProof(Proof):
    code: ShaderCode

    def _prepare(self, kernel: Kernel, image: CodeObject, witness: KernelWitness) -> None:
        self._launch = ShaderLaunch(kernel, image)
        self._loaded = loaded = self._launch.loaded
        statements = (each for block in kernel.blocks for each in block.statements)
        effects = {s.number: s for s in statements if isinstance(s, Intrinsic) and E.is_effect(s)}
        layout = launch.check_layout(kernel, image, loaded, witness)
        self.source = Source(
            _with_exchanges(kernel, loaded.target), witness, layout, keeps_pairs=True
        )
        self.code = ShaderCode(image, loaded, witness, pal.shader_of(kernel))
        self._launch.check_code(self.code)
        self._accesses = self._effects = _ShaderAccesses(self.code, loaded, self.source, effects)

    def _entry_registers(self) -> list[Holds]:
        finds_scratch = bool(self._accesses.scratch_setup)
        return pal.entry_registers(self.source.kernel, self._launch.placed, finds_scratch)

    def check(self) -> None:
        super().check()
        self._effects.check_whole_wave()

    def assumptions(self) -> tuple[str, ...]:
        uses_scratch = bool(self._accesses.scratch_setup)
        return (*super().assumptions(), *self._launch.assumed, *[_SCRATCH] * uses_scratch)


def _with_exchanges(kernel: Kernel, target: Target) -> Kernel:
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


class _ShaderAccesses(Accesses):
    """`effects` are the IR's own statements, by number."""

    _code: ShaderCode

    def __init__(
        self, code: ShaderCode, loaded: LoadedKernel, source: Source, effects: dict[int, Intrinsic]
    ) -> None:
        super().__init__(code, loaded, source)
        self._effects, self._shader = effects, pal.shader_of(source.kernel)
        self._return = [Covers(n) for n, each in effects.items() if each.name == E.RETURN]
        self._announced: dict[Intrinsic, int] = {}  # the address of each export and message
        if self.scratch_setup:
            address = pal.scratch_address(self._shader)
            self.scratch_setup = [
                Holds(location, T.extract(address, 32 * n, 32))
                for n, (location, _) in enumerate(self.scratch_setup)
            ]

    def carry_out(
        self, lane: Lane, inst: Instruction, transfer: Transfer, covers: Sequence[Covers]
    ) -> Term:
        if not E.is_effect_name(transfer.kind):
            return super().carry_out(lane, inst, transfer, covers)
        covers = self._return if transfer.kind == E.RETURN else covers
        effect = self._effects.get(covers[0].statement) if len(covers) == 1 else None
        if effect is None or covers[0].shift or transfer.size != 4 * len(effect.args):
            raise Failure("effect", f"this {transfer.kind} carries out no statement of the IR")
        awaited = pal.awaited_before(effect, self._code.target)
        if pending := awaited and awaited - self._code.certainly_idle(inst.address):
            counters = " and ".join(sorted(pending))
            raise Failure("effect", f"{cite(effect)} needs a wait for {counters}")
        is_announced = effect.name in (E.EXPORT, E.MESSAGE)
        if is_announced and self._announced.setdefault(effect, inst.address) != inst.address:
            raise Failure("effect", f"two instructions carry out {cite(effect)}")
        if inst.modifiers.get("offen") and inst.modifiers.get("offset"):
            self._check_offset(lane, inst)
        # The cache bits are among the words that are compared.
        return super().carry_out(lane, replace(inst, modifiers={}), transfer, covers)

    def _check_offset(self, lane: Lane, inst: Instruction) -> None:
        """A sum that is right only by wrapping would fail the range check."""
        vector = inst.operands[1]
        assert isinstance(vector, Register)
        offset = lane.registers.read(Location("v", vector.first))
        if not self._source.prover.holds(T.not_(T.slt(offset, 0)), lane.facts):
            raise Failure("effect", "the register with the offset may be negative")

    def _segment_load(self, lane: Lane, inst: Instruction, transfer: Transfer) -> Term:
        """A shader has no segments, but may read the scratch entry of the driver's table."""
        pointer, offset = T.split_offset(transfer.address)
        low = inputs.shader_word("s", pal.table_register(self._shader))
        is_entry = (offset, transfer.size) == (
            pal.scratch_entry_offset(self._shader.stage),
            8,
        )
        if self.scratch_setup and is_entry and pointer in self._table_pointers(low):
            return pal.SCRATCH_ENTRY
        raise Failure("memory", f"the load from {transfer.address} carries out no statement")

    def _table_pointers(self, low: Term) -> list[Term]:
        high, code = pal.table_high_half(self._source.kernel), self._code
        if high is not None:
            return [T.concat(low, T.const(high, 32))]
        places = (at + 4 for at, inst in code.instructions.items() if inst.name == "s_getpc_b64")
        pcs = (T.add(inputs.DATA_POINTER, at - code.data_address) for at in places)
        return [T.concat(low, T.extract(pc, 32, 32)) for pc in pcs]

    def check_whole_wave(self) -> None:
        """An export or a message also speaks for the wave, even if no lane is active."""
        code = self._code
        speaking = {a: i for a, i in code.instructions.items() if i.name in ("exp", "s_sendmsg")}
        busy, known = Wave(code).busy if speaking else set(), set(self._announced.values())
        for address, inst in speaking.items():
            if address not in busy or address not in known:
                raise Failure("effect", "this may run with no lane active", address)
            # One lane's path cannot show that the wave makes no more trips than the IR's.
            if address in code.reached_from(address):
                message = "an export or a message in a loop is outside what the proof covers"
                raise Failure("unmodelled", message, address)
            if inst.name == "exp" and inst.modifiers.get("done"):
                for later in sorted(code.reached_from(address) & speaking.keys()):
                    if speaking[later].name == "exp" and _kind(speaking[later]) == _kind(inst):
                        raise Failure(
                            "effect", "this may follow the last export of its kind", later
                        )


def _kind(export: Instruction) -> str:
    """Each kind of export has a `done` of its own."""
    place = immediate(export)
    if place in E.POSITION_TARGETS:
        return "position"
    return (
        "parameter" if place >= _FIRST_PARAMETER_TARGET else "primitive" if place == 20 else "pixel"
    )
