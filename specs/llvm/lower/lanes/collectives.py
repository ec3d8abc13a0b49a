"""Operations across lanes, as `Collective` statements that move one word each.

LLVM wants some operands to be the same in all lanes, and takes the first lane's where they are not.
So does this reading, which therefore assumes nothing of them.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir.arithmetic import FCMP, ICMP
from waveproof.specs.ir.intrinsics import INTRINSICS, REDUCTIONS, TRANSPOSED
from waveproof.specs.ir.lanes import LANE, SWAPS
from waveproof.specs.ir.program import Collective
from waveproof.specs.llvm.lower.frame import Frame
from waveproof.specs.llvm.lower.lanes import exchanges, reductions, whole_wave
from waveproof.specs.llvm.lower.lanes.words import (
    LAST_LANE,
    NewRoot,
    ballot,
    emit,
    first,
    scalars_of,
    words_of,
)
from waveproof.specs.llvm.syntax import Instruction, Operand
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

# LLVM's numbers for the predicates of `icmp` and `fcmp`.
_PREDICATES = {
    "icmp": dict(enumerate("eq ne ugt uge ult ule sgt sge slt sle".split(), 32)),  # noqa: SIM905
    "fcmp": dict(
        enumerate("false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true".split())  # noqa: SIM905
    ),
}
_EXEC_STARTS = {"exec": 0, "exec_lo": 0, "exec_hi": 32}


class _Operands(NamedTuple):
    """Positions in a call: of what moves, of what stays where nothing arrives, and of the rest."""

    value: int
    old: int | None = None
    controls: slice = slice(0)
    are_uniform: bool = False


_MOVES = {
    "amdgcn.readfirstlane": _Operands(0),
    "amdgcn.readlane": _Operands(0, None, slice(1, 2), are_uniform=True),
    "amdgcn.ds.bpermute": _Operands(1, None, slice(1)),
    "amdgcn.ds.permute": _Operands(1, None, slice(1)),
    "amdgcn.wave.shuffle": _Operands(0, None, slice(1, 2)),
    "amdgcn.ds.swizzle": _Operands(0, None, slice(1, 2)),
    "amdgcn.mov.dpp": _Operands(0, 0, slice(1, 5)),
    "amdgcn.update.dpp": _Operands(1, 0, slice(2, 6)),
    "amdgcn.mov.dpp8": _Operands(0, None, slice(1, 2)),
    "amdgcn.permlane16": _Operands(1, 0, slice(2, 6), are_uniform=True),
    "amdgcn.permlanex16": _Operands(1, 0, slice(2, 6), are_uniform=True),
    "amdgcn.permlane64": _Operands(0),
}


def _define(
    frame: Frame,
    instruction: Instruction,
    operands: Sequence[Operand],
    move: Callable[..., Term],
    old_is_open: bool = False,
) -> None:
    """`move` takes a way to make roots and a word of each operand. Poison moves as the bits do."""
    builder, values = frame.builder, [frame.value(operand) for operand in operands]
    words = map(partial(move, builder.root), *map(words_of, values))
    frame.values[instruction.result] = scalars_of(list(words), values[0])
    if not builder.suspects_poison:
        return
    marks = [
        [T.sext(bit, each.width) for bit, each in zip(frame.poison(operand), value, strict=True)]
        for operand, value in zip(operands, values, strict=True)
    ]
    if old_is_open:
        marks[-1] = [T.const(-1, each.width) for each in values[-1]]
    if any(mark.op != "const" or mark.value for each in marks for mark in each):
        moved = list(map(partial(move, builder.poison_root), *map(words_of, marks)))
        frame.poisons[instruction.result] = tuple(T.ne(m, 0) for m in scalars_of(moved, values[0]))


def _control(frame: Frame, operand: Operand, is_uniform: bool) -> Term:
    (value,) = frame.defined(operand, "an operand")
    return T.zext(first(frame.builder, value) if is_uniform else value, 32)


def _move(name: str, frame: Frame, instruction: Instruction) -> None:
    at, operands = _MOVES[name], instruction.operands
    controls = [_control(frame, operand, at.are_uniform) for operand in operands[at.controls]]
    if INTRINSICS[name].meaning == "dpp":  # the masks of rows and of banks have four bits
        controls[1:3] = (T.and_(mask, 15) for mask in controls[1:3])
    lacks_old = at.old is not None and operands[at.old].text in ("poison", "undef")

    def move(new_root: NewRoot, *words: Term) -> Term:
        settings, is_open = controls, False
        if INTRINSICS[name].meaning == "dpp" and words[1] is T.const(0, 32):
            settings = [*controls[:-1], T.const(1, 32)]  # to keep a zero is to write one
            is_open = lacks_old and not controls[-1].value
        return emit(frame.builder, name, new_root, *words, *settings, old_is_open=is_open)

    moved = [operands[position] for position in (at.value, at.old) if position is not None]
    _define(frame, instruction, moved, move, old_is_open=at.old == at.value)


def _write_lane(frame: Frame, instruction: Instruction) -> None:
    value, number, old = instruction.operands
    is_chosen = T.eq(LANE, T.and_(_control(frame, number, is_uniform=True), LAST_LANE))

    def move(new_root: NewRoot, word: Term, kept: Term) -> Term:
        return T.ite(is_chosen, first(frame.builder, word, new_root), kept)

    _define(frame, instruction, [value, old], move)


def _inverse_ballot(frame: Frame, instruction: Instruction) -> None:
    (mask,) = frame.defined(instruction.operands[0], "an operand")
    bits = T.lshr(T.zext(first(frame.builder, mask), 64), T.zext(LANE, 64))
    frame.values[instruction.result] = (T.extract(bits, 0, 1),)


def _define_ballot(frame: Frame, instruction: Instruction, holds: Term, first_lane: int) -> None:
    width = instruction.type.width
    lanes = T.zext(ballot(frame.builder, holds), max(64, width))
    frame.values[instruction.result] = (T.extract(lanes, first_lane, width),)


def _ballot(frame: Frame, instruction: Instruction) -> None:
    _define_ballot(frame, instruction, frame.defined(instruction.operands[0], "an operand")[0], 0)


def _compare(name: str, frame: Frame, instruction: Instruction) -> None:
    (a,), (b,), (number,) = (frame.defined(each, "an operand") for each in instruction.operands)
    predicate = _PREDICATES[name].get(number.value)
    if predicate is None:
        raise Unsupported(f"llvm.amdgcn.{name} has no predicate {number.value}")
    if instruction.has_bfloat:
        raise Unsupported(f"llvm.amdgcn.{name} is not supported on bfloat")
    if name == "icmp":
        holds = ICMP[predicate](a, b)
    else:
        holds = frame.floats(instruction).compare(FCMP[predicate], a, b)
    _define_ballot(frame, instruction, holds, 0)


def _read_register(frame: Frame, instruction: Instruction) -> None:
    node = instruction.source.partition("(metadata ")[2].partition(")")[0]
    register = "".join(frame.outline.node(node))
    if register not in _EXEC_STARTS or _EXEC_STARTS[register] + instruction.type.width > 64:
        raise Unsupported("only the register exec and its halves can be read")
    _define_ballot(frame, instruction, T.TRUE, _EXEC_STARTS[register])


def _meet(frame: Frame, instruction: Instruction) -> None:
    frame.builder.emit(Collective(number=0, name="amdgcn.wave.barrier", orders_memory=True))


_READERS: dict[str, Callable[[Frame, Instruction], None]] = {
    "write-lane": _write_lane,
    "ballot": _ballot,
    "inverse-ballot": _inverse_ballot,
    "compare-integers": partial(_compare, "icmp"),
    "compare-floats": partial(_compare, "fcmp"),
    "read-register": _read_register,
    "meet": _meet,
    "set-inactive": whole_wave.set_inactive,
    "leave-whole-wave": whole_wave.leave,
    **{f"reduce-{each}": partial(reductions.reduce, each) for each in REDUCTIONS},
}
_EXCHANGES: dict[str, Callable[[str, Frame, Instruction], None]] = {
    **dict.fromkeys(SWAPS, exchanges.swap),
    **{f"transpose-{bits}": partial(exchanges.read_transposed, bits) for bits in TRANSPOSED},
}


def read(frame: Frame, instruction: Instruction, name: str) -> None:
    action = INTRINSICS[name].meaning
    if name in _MOVES:
        _move(name, frame, instruction)
    elif action in _EXCHANGES:
        _EXCHANGES[action](name, frame, instruction)
    else:
        _READERS[action](frame, instruction)
