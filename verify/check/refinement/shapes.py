"""Cutting a question about deep terms down to a small one about their top layers.

A **shape** is the top of some terms, with a variable in place of each subterm where it is cut off.
Whatever holds for a shape holds for the terms, wherever the cuts are. So nothing here that chooses
a cut can make a proof wrong: only `outline` and `terms_of` have to be right.
"""

from collections.abc import Collection, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, intern
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.operations import OPERATIONS

_MAX_LEVEL, _MAX_VISITS = 10, 120
_NUMBERS = {name: number for number, name in enumerate(OPERATIONS)}
_COMMUTATIVE = frozenset(name for name, row in OPERATIONS.items() if row.commutes)
_OPAQUE = frozenset({"const", "var", *(name for name, row in OPERATIONS.items() if row.loose)})

# A constant operand of these is rarely what makes a claim true. A shift's or a factor's often is.
_ANY_CONSTANT = (_COMMUTATIVE - {"mul", "umulh", "smulh"}) | {"sub", "ult", "slt", "ite", "concat"}


class Node(NamedTuple):
    """One operation of a shape.

    `args` are positions of earlier nodes. A `var` has known zeros, ones and sign bits there.
    """

    op: str
    width: int
    value: int
    args: tuple[int, ...]


class TermShape(NamedTuple):
    """The top layers of some terms, apart from the names of their roots."""

    nodes: tuple[Node, ...]
    outermost: tuple[int, ...]


def unshared_part(outermost: Sequence[Term], levels: int = _MAX_LEVEL) -> dict[Term, None]:
    """The nodes that lead from `outermost` to the largest subterms that two of them have in common.

    The deepest node is visited first, so that all who reach a node have done so by its turn.
    """
    sides: dict[Term, int] = {}
    queue: list[tuple[int, int, int, Term]] = []

    def reach(term: Term, side: int, level: int) -> None:
        if term in sides:
            sides[term] |= side
        elif term.op != "const":
            sides[term] = side
            heappush(queue, (-term.depth, len(sides), level, term))

    for number, top in enumerate(outermost):
        reach(top, 1 << number, 0)
    visited: list[Term] = []
    while queue and len(visited) < _MAX_VISITS:
        _, _, level, term = heappop(queue)
        side = sides[term]
        if side & (side - 1) or term.op in _OPAQUE or level == levels:
            continue
        if all(sides[entry[3]] == side for entry in queue):
            break
        visited.append(term)
        for arg in term.args:
            reach(arg, side, level + 1)
    part: dict[Term, None] = {}
    for term in reversed(visited):
        if any(arg in part or sides.get(arg, 0).bit_count() > 1 for arg in term.args):
            part[term] = None
    return part


def deepened(outermost: Sequence[Term], part: Collection[Term]) -> dict[Term, None]:
    """`part` and one more level."""
    below = (*outermost, *(arg for term in part for arg in term.args))
    return dict.fromkeys((*part, *(term for term in below if term.op not in _OPAQUE)))


def outline(
    outermost: Sequence[Term],
    part: Collection[Term],
    known: KnownBits | None = None,
    *,
    any_constants: bool = False,
) -> TermShape:
    """The shape that has the nodes of `part`, in an order that depends little on what is below.

    With `any_constants`, most constants become variables too, a word at a time.
    """
    rank: dict[Term, tuple[int, int]] = {}
    operands: dict[Term, Sequence[Term]] = {}

    def rank_of(term: Term) -> tuple[int, int]:
        return rank.get(term) or (0, -term.width if term.op == "const" else term.width)

    for term in sorted(part, key=lambda term: term.depth):
        args: Sequence[Term] = term.args
        if term.op in _COMMUTATIVE and rank_of(args[0]) < rank_of(args[1]):
            args = (args[1], args[0], *args[2:])
        ranks = tuple(map(rank_of, args))
        operands[term] = args
        rank[term] = max(ranks)[0] + 1, hash((_NUMBERS[term.op], term.width, term.value, ranks))

    nodes: list[Node] = []
    places: dict[Term, int] = {}

    def add(node: Node) -> int:
        nodes.append(node)
        return len(nodes) - 1

    def place(term: Term, loosely: bool) -> int:
        is_constant = term.op == "const"
        if is_constant and not (loosely and 1 < term.value < ones(term.width)):
            return add(Node("const", term.width, term.value, ()))
        if term in places:
            return places[term]
        if is_constant and term.width == 64:
            words = tuple(place(T.extract(term, low, 32), True) for low in (0, 32))
            node = Node("concat", 64, 0, words)
        elif known is None or is_constant:
            node = Node("var", term.width, 0, (0, 0, 1))
        else:
            node = Node("var", term.width, 0, (*known.of(term), known.sign_bits(term)))
        places[term] = add(node)
        return places[term]

    for term in sorted(part, key=rank.__getitem__):
        loosely = any_constants and term.op in _ANY_CONSTANT
        below = tuple(place(arg, loosely) for arg in operands[term])
        places[term] = add(Node(term.op, term.width, term.value, below))
    at_top = tuple(place(top, False) for top in outermost)
    return TermShape(tuple(nodes), at_top)


def terms_of(shape: TermShape) -> list[Term]:
    """The terms of a shape, over variables of its own."""
    terms: list[Term] = []
    for op, width, value, args in shape.nodes:
        if op == "var":
            zeros, set_bits, sign_bits = args
            free = T.sext(T.var(f"x{len(terms)}", width - sign_bits + 1), width)
            terms.append(T.or_(T.and_(free, ~zeros), set_bits))
        else:
            terms.append(intern(op, width, tuple(terms[arg] for arg in args), value))
    return [terms[top] for top in shape.outermost]
