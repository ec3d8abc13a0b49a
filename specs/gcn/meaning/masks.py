"""The scalar instructions that treat every bit alike, and so can work on lane masks.

Each row is a function that holds at any width. `describe` applies it to words, and `mask_writes`
to one lane's bits.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import EXEC, NULL, SCC, Instruction, Operand, Register
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.gcn.meaning.integers import Binary, pieces
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_LOGIC: dict[str, Binary] = {
    "and": T.and_,
    "or": T.or_,
    "xor": T.xor,
    "nand": lambda a, b: T.not_(T.and_(a, b)),
    "nor": lambda a, b: T.not_(T.or_(a, b)),
    "xnor": lambda a, b: T.not_(T.xor(a, b)),
    "and_not0": lambda a, b: T.and_(T.not_(a), b),
    "and_not1": lambda a, b: T.and_(a, T.not_(b)),
    "or_not0": lambda a, b: T.or_(T.not_(a), b),
    "or_not1": lambda a, b: T.or_(a, T.not_(b)),
}


class _Row(NamedTuple):
    """`sources` has an operand's position, `e` for exec or `c` for scc, for each argument.

    If `exec_gets` the result, the destination gets the `old` exec or the `new` one.
    """

    function: Callable[..., Term]
    sources: str
    sets_scc: bool = True
    exec_gets: str = ""


_FAMILIES = {
    "mov": _Row(lambda a: a, "1", sets_scc=False),
    "cmov": _Row(T.ite, "c10", sets_scc=False),
    "cselect": _Row(T.ite, "c12", sets_scc=False),
    "not": _Row(T.not_, "1"),
    **{name: _Row(logic, "12") for name, logic in _LOGIC.items() if not name.endswith("0")},
    **{f"{name}_saveexec": _Row(logic, "1e", exec_gets="old") for name, logic in _LOGIC.items()},
    "and_not0_wrexec": _Row(_LOGIC["and_not0"], "1e", exec_gets="new"),
    "and_not1_wrexec": _Row(_LOGIC["and_not1"], "1e", exec_gets="new"),
}
_ROWS = {
    f"s_{name}_b{width}": (row, width) for name, row in _FAMILIES.items() for width in (32, 64)
}


def _sources(row: _Row, inst: Instruction, width: int) -> list[Operand]:
    implied = {"e": Register("s", EXEC, width // 32), "c": Register("s", SCC)}
    return [implied.get(source) or inst.operands[int(source)] for source in row.sources]


def _writes(row: _Row, inst: Instruction, args: list[Term], result: Term) -> dict[int, Term]:
    destination = inst.operands[0]
    assert isinstance(destination, Register)
    writes = {destination.first: args[-1] if row.exec_gets == "old" else result}
    if row.exec_gets:
        writes[EXEC] = result
    writes.pop(NULL, None)
    return writes


def _describe(row: _Row, width: int, cx: Context) -> None:
    args = [cx.read(source, width) for source in _sources(row, cx.inst, width)]
    words = [
        [T.extract(arg, 0, 1)] * (width // 32) if source == "c" else pieces(arg, 32)
        for source, arg in zip(row.sources, args, strict=True)
    ]
    result = T.concat(*map(row.function, *words))
    for first, value in _writes(row, cx.inst, args, result).items():
        cx.write(Register("s", first), value)
    if row.sets_scc:
        cx.write_scc(T.ne(result, 0))


def mask_writes(
    inst: Instruction, target: Target, bit: Callable[[Operand], Term]
) -> list[tuple[int, Term]] | None:
    """One lane's bit of each mask that `inst` writes, by its first register.

    `bit` gives that lane's bit of a source, and the value of scc. The answer is None unless the
    instruction is bitwise and as wide as a mask. It leaves out scc, which depends on all lanes.
    """
    row, width = _ROWS.get(inst.name, (None, 0))
    if row is None or width != target.wave_size:
        return None
    args = [bit(source) for source in _sources(row, inst, width)]
    return list(_writes(row, inst, args, row.function(*args)).items())


HANDLERS: dict[str, Handler] = {name: partial(_describe, *row) for name, row in _ROWS.items()}
