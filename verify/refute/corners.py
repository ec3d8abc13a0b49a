"""Inputs that are picked from thousands, by what they make of some terms.

To evaluate terms on so many costs about as much as one launch, which may try just one input.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Atomic, Kernel, Store
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.evaluate import Lanes, Program, lanes_of
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.operations import OPERATIONS
from waveproof.verify.refute.roles import Roles
from waveproof.verify.refute.values import Values
from waveproof.verify.sim.memory import from_bytes

_BLOCKS, _IN_A_BLOCK = 96, 64  # the samples of a block are of one kind
_COUNT = _BLOCKS * _IN_A_BLOCK
_MOST_NODES, _MOST_OPERATIONS, _CLASSES = 1000, 48, 10
_DEEPEST_NEST, _MOST_PARTS = 5, 4
_FIRST_ITEM = frozenset({*inputs.GROUP_ID, *inputs.ITEM_ID, inputs.LANE_ID})
_MOVES = frozenset({"extract", "concat", "zext", "sext", "ite", "unless_poison"})


class _Table:
    """The values of `terms` for a launch's first work-item. `allowed` says where `facts` hold."""

    def __init__(self, terms: Sequence[Term], facts: Sequence[Term]) -> None:
        nodes, rng = postorder((*terms, *facts)), np.random.default_rng(0)
        roles, values = Roles(nodes, {}), Values(nodes, rng)
        kinds = {root: roles.of([root], root.width) for root in nodes if root.op == "var"}
        pools = {
            role: np.stack([rng.choice(values.wild(role), 24) for _ in range(_BLOCKS)])
            for role in dict.fromkeys(kinds.values())
        }
        blocks = np.arange(_BLOCKS).repeat(_IN_A_BLOCK)[:, None]
        self._roots: dict[Term, Lanes] = {}
        for root, role in kinds.items():
            numbers = pools[role][
                blocks, rng.integers(24, size=(_COUNT, -(-root.width // role.unit)))
            ]
            rows = numbers.astype(f"<u{role.unit // 8}").view(np.uint8)[:, : -(-root.width // 8)]
            kept = 0 if root in _FIRST_ITEM else ones(root.width)
            self._roots[root] = from_bytes(rows) & lanes_of(kept, root.width)
        found = [np.broadcast_to(each, _COUNT) for each in Program([*terms, *facts])(self._roots)]
        self.values = dict(zip(terms, found, strict=False))
        self.allowed = np.all(
            [np.ones(_COUNT, bool), *(f != 0 for f in found[len(terms) :])], axis=0
        )

    def row(self, number: int) -> dict[Term, int]:
        return {root: int(column[number]) for root, column in self._roots.items()}


def _is_affordable(terms: Sequence[Term]) -> bool:
    """NumPy has no fast form for a wide number."""
    return sum(1 if term.width <= 64 else 25 for term in postorder(terms)) <= _MOST_NODES


def failing(claim: Term, facts: Sequence[Term], most: int) -> Iterator[dict[Term, int]]:
    """Values on which a claim fails. The fewest NaNs come first, since a payload is no fault."""
    if not _is_affordable((claim, *facts)):
        return
    floats = [t for t in postorder([claim]) if OPERATIONS[t.op].is_float and t.width in FORMATS]
    table, nans = _Table([claim, *floats], facts), np.zeros(_COUNT, int)
    for term in floats:
        form = FORMATS[term.width]
        nans += table.values[term] & np.uint64(form.sign - 1) > form.infinity
    found = np.flatnonzero(table.allowed & (table.values[claim] == 0))
    found = np.random.default_rng(0).permutation(found)
    yield from map(table.row, found[np.argsort(nans[found], kind="stable")][:most])


def at_corners(kernel: Kernel) -> Iterator[dict[Term, int]]:
    """Values that bring the operands of each operation to their extremes, in every combination."""
    tops = [each.value for each in kernel.statements if isinstance(each, Store | Atomic)]
    tops += [block.condition for block in kernel.blocks if block.condition is not None]
    tops += [value for b in kernel.blocks for phi in b.phis for value in phi.incoming.values()]
    # For a division, this says where it is defined.
    facts = [t.args[0] for t in postorder(tops) if t.op == "unless_poison"]
    operations = [
        term
        for term in postorder(tops)
        if term.op not in _MOVES and term.args and all(1 < arg.width <= 64 for arg in term.args)
    ][:_MOST_OPERATIONS]
    # The sign of a zero shows only if the operands of a sum and of its parts are all zeros.
    nests = [_parts(term) for term in operations if term.op in ("fadd", "fma", "fmuladd")]
    groups = [*((*term.args, term) for term in operations), *nests]
    operands = list(dict.fromkeys(arg for group in groups for arg in group))
    if not operations or not _is_affordable([*operands, *facts]):
        return
    table = _Table(operands, facts)
    corners = np.zeros((len(groups), _COUNT), int)
    for number, term in enumerate(operations):
        is_float = OPERATIONS[term.op].is_float and not term.op.endswith("itofp")
        for arg in (*term.args, term)[:3]:
            classify = _float_class if is_float and arg.width in FORMATS else _integer_class
            corners[number] = corners[number] * _CLASSES + classify(table.values[arg], arg.width)
    for number, nest in enumerate(nests, len(operations)):
        for part in nest:
            value = table.values[part]
            zero = _first_of(value == 0, value == 1 << part.width - 1)
            corners[number] = corners[number] * 3 + zero
    allowed = np.flatnonzero(table.allowed)
    corners = corners[:, allowed] + np.arange(len(groups))[:, None] * _CLASSES**3
    is_new = np.ones(len(groups) * _CLASSES**3, bool)
    while (gains := is_new[corners].sum(axis=0)).any():
        is_new[corners[:, best := gains.argmax()]] = False
        yield table.row(allowed[best])


def _parts(term: Term) -> list[Term]:
    """The few values from which a nest of float operations and negations computes `term`."""
    parts = [term]
    for _ in range(_DEEPEST_NEST):
        inner = (p.args if OPERATIONS[p.op].is_float or p.op == "xor" else (p,) for p in parts)
        found = {p: None for each in inner for p in each if p.op != "const" and p.width in FORMATS}
        if len(found) > _MOST_PARTS:
            break
        parts = list(found)
    return parts


def _first_of(*tests: Lanes) -> Lanes:
    return np.select(tests, range(len(tests)), len(tests))


def _integer_class(value: Lanes, width: int) -> Lanes:
    """The extremes are those that the operand can reach, so a narrow one has its own."""
    biased = value ^ np.uint64(1 << width - 1)
    extremes = (biased == biased.min(), biased == biased.max(), value == value.max())
    return _first_of(value == 0, value == 1, *extremes, biased < 1 << width - 1)


def _float_class(value: Lanes, width: int) -> Lanes:
    form = FORMATS[width]
    size = value & np.uint64(form.sign - 1)
    signed = (value == 0, size == 0, value == form.infinity, size == form.infinity)
    tiny = size < 1 << form.fraction_bits
    return _first_of(*signed, size >= form.nan, size > form.infinity, tiny, value == size)
