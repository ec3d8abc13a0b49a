"""Ways to show two terms equal from their top layers alone. Each shape is decided once."""

from functools import lru_cache

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.verify.check.refinement.shapes import TermShape, terms_of
from waveproof.verify.check.smt.export import cached_answers
from waveproof.verify.check.smt.integers import Integers
from waveproof.verify.check.smt.solver import Undecided, counterexample, solve
from waveproof.verify.check.unaided.algebra.arithmetic import Arithmetic
from waveproof.verify.check.unaided.algebra.selections import spelled_out

_MAX_LINEAR_NODES, _MAX_LONG_NODES, _BUDGET = 40, 90, 400_000
_PRODUCTS, _MAX_DEGREE = ("mul", "umulh", "smulh"), 3


@lru_cache(maxsize=20_000)
def are_equal_polynomials(shape: TermShape) -> bool:
    a, b = terms_of(shape)
    return Arithmetic(KnownBits()).equal(a, b)


def has_high_product(shape: TermShape) -> bool:
    """Whether it takes the high half of a long product, or only of products with constants."""
    products = [node for node in shape.nodes if node.op in _PRODUCTS]
    if any(node.width > (64 if node.op == "mul" else 32) for node in products):
        return len(shape.nodes) <= _MAX_LONG_NODES and _degree(shape) <= _MAX_DEGREE
    is_linear = all(shape.nodes[node.args[1]].op == "const" for node in products)
    is_small = len(shape.nodes) <= _MAX_LINEAR_NODES
    return is_small and is_linear and any(node.op != "mul" for node in products)


def _degree(shape: TermShape) -> int:
    """No budget covers the multiplying out."""
    degrees: list[int] = []
    for node in shape.nodes:
        if node.op in ("var", "const"):
            degrees.append(node.op == "var")
        else:
            degrees.append((sum if node.op in _PRODUCTS else max)(degrees[n] for n in node.args))
    return max(degrees)


def _in_words(shape: TermShape) -> list[Term]:
    """A product's high half is a polynomial only in the words of its factors."""
    terms = terms_of(shape)
    split = {
        x: T.concat(*(T.var(f"{x.name}.{n}", 32) for n in range(x.width // 32)))
        for x in postorder(terms)
        if x.op == "var" and x.width % 64 == 0
    }
    return [T.substitute(term, split) for term in terms]


@lru_cache(maxsize=2_000)
def are_equal_by_words(shape: TermShape) -> bool:
    a, b = _in_words(shape)
    return Arithmetic(KnownBits()).equal(a, b)


@cached_answers(2_000)
def are_equal_integers(shape: TermShape) -> bool:
    """Compilers differ in how they multiply and divide, and bit-vectors are too slow for that."""
    (a, b), integers = _in_words(shape), Integers()
    claim = f"(= {integers.value(a)} {integers.value(b)})"
    try:
        return solve(integers.script(claim).text, budget=_BUDGET) is None
    except Undecided:
        return False


@cached_answers(20_000)
def are_equal_selections(shape: TermShape) -> bool:
    """On chips of both kinds, since a shape does not say which it is for."""
    ways = dict.fromkeys(tuple(spelled_out(terms_of(shape), heeds)) for heeds in (True, False))
    try:
        return all(
            counterexample(T.eq(a, b), facts, budget=6 * _BUDGET) is None for a, b, *facts in ways
        )
    except Undecided:
        return False
