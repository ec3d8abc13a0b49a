"""Pair independent VALU instructions for dual issue. Runs after allocation and before waits.

Each instruction takes the nearest partner that fits. The two meet where the earlier one stands or,
if the later one cannot move up, where that one stands.
"""

from collections.abc import Iterator
from typing import NamedTuple

from waveproof.backend.gcn.mir.blocks import CodeBlock
from waveproof.backend.gcn.mir.machine import Function, Op
from waveproof.specs.gcn.encoding.encode import is_inline
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import VCC, Constant, Instruction, Operand, Register
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.footprint import Footprint

_WINDOW = 12
_MEMORY = F.VMEM | F.SMEM | F.DS

# What each operation is called once its first two sources have changed places.
_COMMUTED = {
    **{f"v_{name}_f32": f"v_{name}_f32" for name in ("add", "mul", "fmac", "fmaak", "min", "max")},
    "v_add_nc_u32": "v_add_nc_u32",
    "v_and_b32": "v_and_b32",
    "v_sub_f32": "v_subrev_f32",
    "v_subrev_f32": "v_sub_f32",
}
_PAIRABLE = {*_COMMUTED, "v_mov_b32", "v_cndmask_b32", "v_fmamk_f32", "v_lshlrev_b32"}
_SHORTENED_OR_PAIRABLE = {*_PAIRABLE, "v_fma_f32"}
_ONLY_SECOND = ("v_add_nc_u32", "v_and_b32", "v_lshlrev_b32")

# These change how VALU instructions behave, or use registers that their operands do not show.
_IMMOVABLE = Trait.SETS_HWREG | Trait.INDEXED


class _Spelling(NamedTuple):
    """One way to write a half. `ports` has a bit for each source position and bank it reads."""

    name: str
    operands: tuple[Operand, ...]
    ports: int


class _Component(NamedTuple):
    spellings: list[_Spelling]
    is_odd: bool
    scalars: int
    literals: frozenset[int]


def likely_pairs(function: Function) -> Iterator[tuple[int, int]]:
    """Units whose instructions could be paired, if one gets an even VGPR and one an odd."""
    if not _has_dual_issue(function.target):
        return
    for block in function.blocks:
        waiting: Op | None = None
        for op in block.ops:
            if op.instruction.name in _SHORTENED_OR_PAIRABLE and op.defs:
                if waiting is None or waiting.defs[0] in op.uses:
                    waiting = op
                else:
                    yield waiting.defs[0], op.defs[0]
                    waiting = None


def _has_dual_issue(target: Target) -> bool:
    return target.has(Feature.DUAL_ISSUE) and target.wave_size == 32


def pair_instructions(blocks: list[CodeBlock], target: Target) -> None:
    """A pair is one of the two objects, with the other as its `second`."""
    if not _has_dual_issue(target):
        return
    banks = 2 if target.has(Feature.DUAL_INTERLOCK_BUG) else 4
    for block in blocks:
        block.instructions[:] = _Pairing(block.footprints(target), banks).run()
        for instruction in block.instructions:
            if instruction.second:
                block.forget(instruction)


class _Pairing:
    def __init__(self, code: list[Footprint], banks: int) -> None:
        self.code: list[Footprint | None] = list(code)
        self.halves = [_half(use, banks) for use in code]

    def run(self) -> list[Instruction]:
        for index, half in enumerate(self.halves):
            if half:
                self._find_partner(index, half)
        return [use.instruction for use in self.code if use]

    def _find_partner(self, index: int, half: _Component) -> None:
        early = self.code[index]
        assert early
        passed_reads = passed_writes = passed_kinds = 0
        for later in range(index + 1, min(index + _WINDOW, len(self.code))):
            late, other = self.code[later], self.halves[later]
            if late is None:
                continue
            if other and other.is_odd != half.is_odd and not early.writes & late.reads:
                # Moving up past a load could move a wait before it, and so delay the load.
                rises = not passed_kinds & _MEMORY and _may_pass(late, passed_reads, passed_writes)
                can_meet = rises or _may_pass(early, passed_reads, passed_writes)
                if can_meet and (pair := _fuse(early, half, late, other)):
                    self.code[index], self.code[later] = (pair, None) if rises else (None, pair)
                    self.halves[later] = None
                    return
            is_ordinary = late.kinds & (F.VALU | F.SALU | _MEMORY)
            if not is_ordinary or has_trait(late.instruction.name, _IMMOVABLE):
                return
            passed_reads |= late.reads
            passed_writes |= late.writes
            passed_kinds |= late.kinds


def _may_pass(use: Footprint, reads: int, writes: int) -> bool:
    return not (use.writes & (reads | writes) or use.reads & writes)


def _half(use: Footprint, banks: int) -> _Component | None:
    instruction = use.instruction
    name, operands = instruction.name, instruction.operands
    if name not in _PAIRABLE or instruction.form not in ("", "e32", "e64"):
        return None
    if any(instruction.modifiers.values()):
        return None
    if name == "v_cndmask_b32" and operands[3] != Register("s", VCC):
        return None
    ways = [(name, operands)]
    if name in _COMMUTED:
        ways.append((_COMMUTED[name], (operands[0], operands[2], operands[1], *operands[3:])))
    spellings = [
        _Spelling(*way, ports) for way in ways if (ports := _ports(*way, banks)) is not None
    ]
    always_literal = {"v_fmaak_f32": 3, "v_fmamk_f32": 2}.get(name)
    literals = frozenset(
        operand.bits
        for position, operand in enumerate(operands)
        if isinstance(operand, Constant)
        and (position == always_literal or operand.literal or not is_inline(operand.bits, 32, True))
    )
    destination = operands[0]
    assert isinstance(destination, Register)
    scalars = use.reads & ~(F.VECTORS | F.EXEC_BITS)
    return (
        _Component(spellings, destination.first % 2 == 1, scalars, literals) if spellings else None
    )


def _vgpr(operand: Operand) -> int | None:
    return operand.first if isinstance(operand, Register) and operand.file == "v" else None


def _ports(name: str, operands: tuple[Operand, ...], banks: int) -> int | None:
    """The first two positions have `banks` and the addend has two. None if it has no form."""
    first = _vgpr(operands[1])
    ports = 0 if first is None else 1 << first % banks
    if name == "v_mov_b32":
        return ports
    second = _vgpr(operands[3 if name == "v_fmamk_f32" else 2])
    if second is None:
        return None
    addend = {"v_fmac_f32": _vgpr(operands[0]), "v_fmamk_f32": second}.get(name)
    return ports | 16 << second % banks | (0 if addend is None else 256 << addend % 2)


def _fuse(
    early: Footprint, half: _Component, late: Footprint, other: _Component
) -> Footprint | None:
    literals = len(half.literals | other.literals)
    if literals > 1 or literals + (half.scalars | other.scalars).bit_count() > 2:
        return None
    if early.instruction.name in _ONLY_SECOND:
        # The first half never writes a source of the second, so no order of reads can matter.
        if late.instruction.name in _ONLY_SECOND or late.writes & early.reads:
            return None
        early, half, late, other = late, other, early, half
    for first in half.spellings:
        for second in other.spellings:
            if not first.ports & second.ports:
                for use, spelling in ((early, first), (late, second)):
                    use.instruction.name, use.instruction.operands, _ = spelling
                    use.instruction.form = "dual"
                early.instruction.second = late.instruction
                early.reads |= late.reads
                early.writes |= late.writes
                return early
    return None
