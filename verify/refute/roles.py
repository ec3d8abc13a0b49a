"""What a kernel does with each of its inputs, which says how to draw it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from waveproof.specs.ir.program import Access, Kernel, MatrixProduct, Space, terms_of
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import FORMATS, FloatFormat
from waveproof.specs.terms.operations import OPERATIONS
from waveproof.verify.check.refinement.control import ControlFlow
from waveproof.verify.interpret.samples import copies_of
from waveproof.verify.refute.determinism import BFLOAT

UNITS = (8, 16, 32, 64)
_MOVES = frozenset({"extract", "concat", "ite", "xor", "and", "or"})  # a float may pass these
_FACTORS = {"bf16": BFLOAT, "f16": FORMATS[16], "f64": FORMATS[64], "f32": FORMATS[32]}

Copies = Mapping[Term, Iterable[Term]]


class Use(IntEnum):
    DATA = 0
    GUARD = 1  # it reaches a branch
    STEERING = 2  # it reaches an address, or the exit of a loop
    POINTER = 3


class Role(NamedTuple):
    """An input is made of numbers of `unit` bits, which are floats if it has a `form`."""

    unit: int
    form: FloatFormat | None = None
    use: Use = Use.DATA


class Roles:
    """The roles of the roots of `terms`. `copies` has the terms that a root may be a copy of."""

    def __init__(
        self,
        terms: Sequence[Term],
        copies: Copies,
        floats: Iterable[tuple[Term, FloatFormat]] = (),
    ) -> None:
        self._copies = copies
        self._uses: dict[Term, Use] = {}
        self._forms: dict[Term, FloatFormat] = {}
        self._units: dict[Term, Counter[int]] = {}
        pending = list(floats)
        for term in terms:
            row = OPERATIONS[term.op]
            if row.is_float and not term.op.endswith("itofp"):
                pairs = zip(term.args, row.signature, strict=False)
                pending += [(arg, FORMATS[arg.width]) for arg, letter in pairs if letter in "wx"]
            for root in (arg for arg in term.args if arg.op == "var"):
                # An argument of two words is put together, and a vector is taken apart.
                width = term.width if term.op in ("extract", "concat") else root.width
                is_whole = width >= root.width and width in UNITS
                self._units.setdefault(root, Counter())[width] += 100 if is_whole else 1
        self._follow_floats(pending)

    @staticmethod
    def of_kernel(kernel: Kernel) -> "Roles":
        factors = [
            (arg, next((form for name, form in _FACTORS.items() if name in each.name), BFLOAT))
            for each in kernel.statements
            if isinstance(each, MatrixProduct)
            for arg in each.args
        ]
        roles, blocks = Roles(terms_of(kernel), copies_of(kernel), factors), kernel.blocks
        accesses = [each for each in kernel.statements if isinstance(each, Access)]
        exits = [
            blocks[number].condition
            for body in ControlFlow(kernel).loops.values()
            for number in body
            if not body.issuperset(blocks[number].successors)
        ]
        places = [term for each in accesses for term in (each.address, *each.buffer)]
        unbased = [a.address for a in accesses if not a.base and a.space <= Space.CONSTANT]
        roles._mark([block.condition for block in blocks], Use.GUARD)
        roles._mark([*exits, *places], Use.STEERING)
        roles._mark([a for a in unbased if a.width == 64], Use.POINTER, ("add", "ite", "extract"))
        return roles

    def _mark(self, tops: Iterable[Term | None], use: Use, through: Sequence[str] = ()) -> None:
        pending = [top for top in tops if top is not None]
        while pending:
            term = pending.pop()
            if self._uses.get(term) == use or (through and term.width < 64):
                continue
            self._uses[term] = use
            pending += self._copies.get(term, ())
            pending += term.args if not through or term.op in through else ()

    def _follow_floats(self, pending: list[tuple[Term, FloatFormat]]) -> None:
        while pending:
            term, form = pending.pop()
            if term.width >= 16 and term not in self._forms:
                self._forms[term] = form = BFLOAT if term.width == 16 < form.width else form
                moved = term.args if term.op in _MOVES else self._copies.get(term, ())
                pending += [(source, form) for source in moved]

    def of(self, roots: Sequence[Term], bits: int) -> Role:
        """The role of an input of so many `bits`, which the kernel knows as `roots`."""
        use = max((self._uses.get(root, Use.DATA) for root in roots), default=Use.DATA)
        forms = (self._forms[root] for root in roots if root in self._forms)
        if form := next((each for each in forms if each.width <= bits), None):
            return Role(form.width, form, use)
        counts = sum((self._units.get(root, Counter()) for root in roots), Counter())
        fitting = [unit for unit in UNITS if unit <= bits] or [UNITS[0]]
        usual = bits if bits in UNITS else 32
        unit = max(fitting, key=lambda unit: (counts[unit], unit == usual, unit))
        return Role(64 if use == Use.POINTER else unit, None, use)
