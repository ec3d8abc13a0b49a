"""The hazards of the matrix unit and of dot products, which CDNA chips have with other figures."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from waveproof.specs.gcn.isa.instruction import Operand
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import citations as C
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.citations import Citation
from waveproof.specs.gcn.timing.footprint import Footprint, register_bits
from waveproof.specs.gcn.timing.hazard_rows import (
    ALWAYS,
    Doubt,
    Pair,
    Side,
    fixed,
    reads,
    states,
    vectors_used,
    writes,
)
from waveproof.specs.terms.conversions import CONVERSIONS

MEMORY = F.VMEM | F.DS
# AMD calls the unit for f64 inputs DGEMM, from CDNA 3 on that for f32 SGEMM, and the other XDL.
XDL, SGEMM, DGEMM = range(3)

_WRITTEN = writes(F.VECTORS)
_READ = reads(F.VECTORS)
# The conversions that read their destination, to put a result into a part of it.
_KEEPS_THE_REST = frozenset(
    {f"v_cvt_{way}_{kind}_f32" for way in ("pk", "sr") for kind in ("fp8", "bf8")}
    | {f"v_{name}" for name, each in CONVERSIONS.items() if each.result_bits < 32}
)


class Timing(NamedTuple):
    """Wait states after some matrix instructions, until their result or addend may be touched."""

    unit: int
    names: tuple[str, ...]
    result: int  # used or overwritten, other than as an addend
    stored: int  # read by a memory instruction
    overlapping: tuple[int, int, int]  # as part of an addend, in each of the three units
    same: int  # as a whole addend
    addend: int  # its own addend, overwritten by any but a matrix instruction
    passes: int = 0  # for which the unit is busy, where shipped code counts on that
    when: Callable[[Footprint], bool] | None = None  # if the figures depend on its modifiers
    overwritten: int = 0  # what llc waits before a mere write, where that is less than `result`


def dense(*shapes: str) -> tuple[str, ...]:
    return tuple(f"v_mfma_{shape}" for shape in shapes)


def read_or_kept(use: Footprint) -> int:
    kept = use.writes if use.instruction.name in _KEEPS_THE_REST else 0
    return (use.reads | kept) & F.VECTORS


def _addend(use: Footprint) -> Operand:
    """A sparse instruction adds to its destination, and has indices as its last operand."""
    return use.instruction.operands[0 if Trait.ACCUMULATES in use.traits else 3]


def _addend_bits(use: Footprint) -> int:
    return register_bits([_addend(use)])


def _all_but_addend(use: Footprint) -> int:
    if Trait.MATRIX not in use.traits:
        return vectors_used(use)
    operands = use.instruction.operands
    is_sparse = Trait.ACCUMULATES in use.traits
    return register_bits(operands[1:] if is_sparse else operands[1:3] + operands[4:])


def _adds_to_result(first: Footprint, then: Footprint, *_: object) -> bool:
    return first.instruction.operands[0] == _addend(then)


def _adds_to_other(first: Footprint, then: Footprint, _: tuple[int, ...]) -> bool:
    return not _adds_to_result(first, then)


def _is_no_chain(timing: Timing, first: Footprint, then: Footprint, _: tuple[int, ...]) -> bool:
    is_alike = first.instruction.name == then.instruction.name
    is_alike = is_alike and (timing.when is None or timing.when(then))
    return is_alike or not _adds_to_result(first, then)


def _continues_dot(first: Footprint, then: Footprint, _: tuple[int, ...]) -> bool:
    """A dot product may add to the result of one of its own kind at once."""
    is_alike = first.instruction.name == then.instruction.name
    return is_alike and not first.writes & register_bits(then.instruction.operands[1:3])


_LOAD_OVERWRITES = Doubt(
    "a load overwrites it",
    lambda _, then, clash: not then.kinds & F.VALU and not clash & then.reads,
    C.NOT_IN_GUIDE,
)
_ONLY_OVERWRITTEN = Doubt(
    "it is only overwritten, later than llc allows that",
    lambda _, then, clash: not clash & read_or_kept(then),
    C.disputed("AMD's CDNA 4 ISA guide asks as much as for a read; llc does not wait so long"),
)
_MATRIX_AFTER_DOT = Doubt(
    "a matrix instruction uses it",
    lambda _, then, __: Trait.MATRIX in then.traits,
    C.disputed("AMD's guide asks this of any other opcode; llc does not wait"),
)
_MIXED_CHAIN = C.disputed("llvm-project pull request 218363, which is open, and is about gfx950")


def _side(timing: Timing, contests: Callable[[Footprint], int]) -> Side:
    if (when := timing.when) is None:
        return Side(F.VALU, contests, names=timing.names)
    return Side(F.VALU, lambda use: contests(use) if when(use) else 0, names=timing.names)


def _result_rows(
    timing: Timing, passes: Callable[[Footprint], int], citation: Citation
) -> Iterator[Pair]:
    cause = "the result of a matrix instruction is used or overwritten too soon"
    row = partial(Pair, "matrix-result", cause, _side(timing, _WRITTEN), citation=citation)
    user = Side(F.VALU | MEMORY, _all_but_addend)
    least = timing.overwritten or min(timing.result, timing.stored)
    doubts = (_ONLY_OVERWRITTEN,) if timing.overwritten else ()
    yield row(user, states(least), doubts=(_LOAD_OVERWRITES,), passes=passes)
    if timing.stored > least:
        yield row(Side(MEMORY, _READ), states(timing.stored))
    if timing.result > least:
        yield row(Side(F.VALU, _all_but_addend), states(timing.result), doubts=doubts)


def _addend_rows(timing: Timing, every: Sequence[Timing], citation: Citation) -> Iterator[Pair]:
    result, addend = _side(timing, _WRITTEN), Side(F.VALU, _addend_bits, Trait.MATRIX)
    cause = "a matrix instruction adds to the result of another too soon"
    row = partial(Pair, "matrix-addend", cause, result, citation=citation)
    for count in sorted({*timing.overlapping} - {0}):
        names = [n for each in every if timing.overlapping[each.unit] == count for n in each.names]
        yield row(addend._replace(names=tuple(names)), states(count), excused=_adds_to_result)
    if timing.same:
        yield row(addend, states(timing.same), excused=_adds_to_other)
    yield Pair(
        "matrix-addend",
        "a matrix instruction adds to the whole result of a different one too soon",
        result,
        addend,
        states(max(timing.overlapping)),
        excused=partial(_is_no_chain, timing),
        citation=_MIXED_CHAIN,
    )
    if timing.addend:
        yield Pair(
            "matrix-addend-overwrite",
            "the addend of a matrix instruction is overwritten while it is being read",
            _side(timing, _addend_bits),
            Side(F.VALU | MEMORY, _WRITTEN, unless=Trait.MATRIX),
            states(timing.addend),
            citation=citation,
            doubts=(_LOAD_OVERWRITES,),
        )


def timed_hazards(timings: Sequence[Timing], citation: Citation) -> Iterator[Pair]:
    by_name: dict[str, list[Timing]] = {}
    for timing in timings:
        for name in timing.names:
            by_name.setdefault(name, []).append(timing)

    def passes(use: Footprint) -> int:
        known = by_name.get(use.instruction.name, ())
        return next((each.passes for each in known if not each.when or each.when(use)), 0)

    for timing in timings:
        yield from _result_rows(timing, passes, citation)
        yield from _addend_rows(timing, timings, citation)


def matrix_hazards(timings: Sequence[Timing], citation: Citation) -> Iterator[Pair]:
    """All that the guide's chapter on matrices has, but for its row on exec."""
    yield Pair(
        "dot-result",
        "the result of a dot product is used or overwritten too soon",
        Side(F.VALU, _WRITTEN, Trait.DOT),
        Side(F.VALU | MEMORY, vectors_used),
        states(3),
        excused=_continues_dot,
        citation=citation,
        doubts=(_MATRIX_AFTER_DOT,),
    )
    yield Pair(
        "valu-vgpr-matrix",
        "a matrix instruction reads a register too soon after a VALU instruction wrote it",
        Side(F.VALU, _WRITTEN, unless=Trait.MATRIX | Trait.DOT),
        Side(F.VALU, _READ, Trait.MATRIX),
        states(2),
        citation=citation,
    )
    yield Pair(
        "double-matrix-fma",
        "an FMA of doubles comes too soon after a matrix instruction on doubles",
        Side(F.DOUBLE_MATRIX, fixed(ALWAYS)),
        Side(F.VALU, fixed(ALWAYS), names=("v_fma_f64", "v_fmac_f64")),
        states(2),
        citation=C.NOT_IN_GUIDE,
    )
    yield from timed_hazards(timings, citation)
