"""The form of a row in the tables of hazards, and the sides that several rows share."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from waveproof.specs.gcn.isa.instruction import Register
from waveproof.specs.gcn.isa.traits import NO_TRAIT, Trait
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.citations import Citation
from waveproof.specs.gcn.timing.footprint import Footprint, immediate, register_bits

# With the feature FP8_VOP1_BUG, LLVM calls the 32-bit encoding of these unreliable.
# With SDWA they have no `dst_sel`, and write whole words.
FP8_TO_F32 = frozenset(f"v_cvt_{pk}f32_{kind}" for pk in ("", "pk_") for kind in ("fp8", "bf8"))

# The fixes that are neither `s_nop` nor `s_waitcnt_depctr`, in words.
FIXES = {
    F.VALU: "`v_nop`",
    F.COMPUTES: "a VALU instruction other than `v_nop`",
    F.WHOLE_VCC: "`s_mov_b64 vcc, vcc`",
}


class Side(NamedTuple):
    """An instruction of one of `kinds` that has all of `traits` and none of `unless`.

    `names` can narrow that. `contests` gives the registers at stake: two sides clash if they have
    one in common.
    """

    kinds: int
    contests: Callable[[Footprint], int]
    traits: Trait = NO_TRAIT
    unless: Trait = NO_TRAIT
    names: tuple[str, ...] = ()

    def admits(self, name: str, kinds: int, traits: Trait) -> bool:
        fits = kinds & self.kinds and self.traits in traits and not self.unless & traits
        return bool(fits) and (name in self.names or not self.names)


class Limit(NamedTuple):
    """The danger is over once this many instructions of one of `kinds` have come between."""

    kinds: int
    distance: int


class Doubt(NamedTuple):
    """A case in which a firm row is disputed. `holds` gets both sides, and what they contest."""

    case: str
    holds: Callable[[Footprint, Footprint, int], bool]
    citation: Citation


@dataclass(frozen=True, eq=False)
class Pair:
    """`then` may not follow `first` until one of `limits` is reached.

    `fix` is the kind of instruction to put between: ANY for `s_nop`, COMPUTES for a move, VALU for
    `v_nop`, or a field of `s_waitcnt_depctr`. `excused` gets both instructions and the progress
    towards each limit, and may allow the pair after all. `passes` gives the wait states for which
    an instruction keeps the unit of `first` busy, if only one at a time can use that unit.
    """

    name: str
    cause: str
    first: Side
    then: Side
    limits: tuple[Limit, ...]
    fix: int = F.ANY
    excused: Callable[[Footprint, Footprint, tuple[int, ...]], bool] | None = None
    _: KW_ONLY
    citation: Citation
    doubts: tuple[Doubt, ...] = ()
    passes: Callable[[Footprint], int] | None = None

    def grounds(self, first: Footprint, then: Footprint, clash: int) -> tuple[str, Citation]:
        """The cause and the source of a finding on these two instructions."""
        for doubt in self.doubts:
            if doubt.holds(first, then, clash):
                return f"{self.cause}, where {doubt.case}", doubt.citation
        return self.cause, self.citation


def reads(bits: int) -> Callable[[Footprint], int]:
    return lambda use: use.reads & bits


def writes(bits: int) -> Callable[[Footprint], int]:
    return lambda use: use.writes & bits


def fixed(bits: int) -> Callable[[Footprint], int]:
    return lambda _: bits


def operands(*positions: int) -> Callable[[Footprint], int]:
    return lambda use: register_bits(use.instruction.operands[n] for n in positions)


def vectors_used(use: Footprint) -> int:
    return (use.reads | use.writes) & F.VECTORS


def wide_store_data(use: Footprint) -> int:
    wide = (o for o in use.instruction.operands if isinstance(o, Register) and o.size > 2)
    return register_bits(wide) & use.reads & F.VECTORS if use.kinds & F.STORES else 0


def _early_store_data(use: Footprint) -> int:
    """A buffer store takes a cycle longer to issue if it has an SGPR offset."""
    is_late = Trait.BUFFER in use.traits and register_bits(use.instruction.operands[-1:])
    return 0 if is_late else wide_store_data(use)


def is_release(use: Footprint) -> bool:
    return use.instruction.name == "s_sendmsg" and immediate(use.instruction) & 0xFF == 3


def states(count: int) -> tuple[Limit, ...]:
    return (Limit(F.ANY, count),)


ALWAYS = 1 << F.NOT_A_REGISTER  # contested by sides that clash whatever their registers
VALU_WRITES_SCALAR = Side(F.VALU, writes(F.SCALARS))
WIDE_STORE = Side(F.VMEM, _early_store_data, unless=Trait.IMAGE)
