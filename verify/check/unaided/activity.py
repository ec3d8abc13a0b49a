"""Where some lane is active, in code that splits exec among several masks and joins them again."""

from functools import cache
from itertools import combinations

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import EXEC, NULL, Operand, Register
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.meaning import mask_writes
from waveproof.specs.gcn.timing import footprint
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.evaluate import Program
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.wave import Masks, SingleMasks, cells_of

_MAX_UNIONS = 32


class MaskUnions:
    """A `MaskAnalysis` whose entries may list several masks, of which one is not empty."""

    def __init__(self, code: Code) -> None:
        self._code, self._single = code, SingleMasks(code)

    def meet(self, first: Masks, second: Masks) -> Masks:
        return frozenset(
            cells for cells in first | second if _implies(first, cells) and _implies(second, cells)
        )

    def after(self, use: footprint.Footprint, masks: Masks) -> Masks:
        found = self._single.after(use, masks)
        if not use.writes & footprint.SCALARS or Trait.SCALAR not in use.traits:
            return found
        registers: list[int] = []

        def bit(operand: Operand) -> Term:
            if isinstance(operand, Register) and operand.first != NULL and operand.first <= EXEC:
                registers.append(operand.first)
                return _bit(operand.first)
            return T.var(repr(operand), 1)

        writes = mask_writes(use.instruction, self._code.target, bit)
        if not writes:
            return found
        involved = tuple(sorted({*registers, *dict(writes)}))
        cells = {cell: first for first in involved for cell in cells_of(first, self._code)}
        if len(cells) < len(involved) * self._code.target.mask_size:
            return found  # the masks overlap
        more = set(found)
        for entry in masks:
            if before := frozenset(cells[cell] for cell in entry if cell in cells):
                rest = [cell for cell in entry if cell not in cells]
                for cover in _covers(before, involved, tuple(writes)):
                    covering = [cell for each in cover for cell in cells_of(each, self._code)]
                    more.add(tuple(sorted(rest + covering)))
        return frozenset(sorted(more, key=lambda entry: (len(entry), entry))[:_MAX_UNIONS])


def may_wake(use: footprint.Footprint, target: Target) -> bool:
    """Whether an instruction may make a lane active that was not."""
    if not use.writes & footprint.EXEC_BITS or (
        use.kinds & footprint.VALU and Trait.WRITES_EXEC in use.traits
    ):
        return False

    def idle(operand: Operand) -> Term:
        is_exec = isinstance(operand, Register) and operand.first == EXEC
        return T.FALSE if is_exec else T.var(repr(operand), 1)

    return dict(mask_writes(use.instruction, target, idle) or ()).get(EXEC) is not T.FALSE


def _implies(masks: Masks, cells: tuple[int, ...]) -> bool:
    return cells in masks or any(set(cells).issuperset(each) for each in masks)


def _bit(register: int) -> Term:
    return T.var(f"mask{register}", 1)


@cache
def _covers(
    before: frozenset[int], involved: tuple[int, ...], writes: tuple[tuple[int, Term], ...]
) -> list[tuple[int, ...]]:
    """The least sets of masks that afterwards have every bit which one of `before` had."""
    after = {register: _bit(register) for register in involved} | dict(writes)
    program = Program([*map(_bit, before), *after.values()])
    rows = range(1 << len(program.variables))
    columns = program({x: [row >> n & 1 for row in rows] for n, x in enumerate(program.variables)})
    tables = [sum(int(bit) << row for row, bit in enumerate(column)) for column in columns]
    had, has = 0, dict(zip(after, tables[len(before) :], strict=True))
    for table in tables[: len(before)]:
        had |= table
    found: list[tuple[int, ...]] = []
    for size in range(1, len(involved) + 1):
        for chosen in combinations(involved, size):
            missing = had
            for register in chosen:
                missing &= ~has[register]
            if not missing and not any(set(each) <= set(chosen) for each in found):
                found.append(chosen)
    return found
