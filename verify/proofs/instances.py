"""The cases that a proof of an identity goes through: each shape, and each path of its code.

Operands and `#` constants stay symbolic. Operations, widths, `extract` offsets, float modes and `$`
constants are enumerated.
"""

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple, NoReturn

from waveproof.specs.lemmas.lemma import Identity
from waveproof.specs.lemmas.pattern import Pattern, parse
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, intern
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.operations import FLUSH, FLUSH_RESULT, OPERAND_WIDTHS, OPERATIONS
from waveproof.verify.proofs.symbolic import Path, explore

WIDTHS = (1, 4, 8, 16, 24, 32, 48, 64, 96, 128)

_MODELESS = frozenset({"fclass", "sitofp", "uitofp", "fptosi", "fptoui", "trig_preop"})

Bound = dict[str, object]


def has_mode(op: str) -> bool:
    """Whether an operation says if it flushes subnormals."""
    return OPERATIONS[op].is_float and op not in _MODELESS


def fits(x: Term, width: int) -> Term:
    return T.TRUE if width >= x.width else T.ult(x, 1 << width) if width >= 0 else T.FALSE


def fits_signed(x: Term, width: int) -> Term:
    if not 0 < width < x.width:
        return T.const(width > 0, 1)
    return fits(T.add(x, 1 << (width - 1)), width)


class Questions(KnownBits):
    """Answers both ways. A yes makes what was asked a hypothesis, and a no tells nothing."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def of(self, term: Term) -> NoReturn:
        raise TypeError("a rule may only ask questions that are answered by yes or no")

    def sign_bits(self, term: Term) -> NoReturn:
        self.of(term)

    def holds(self, condition: Term) -> bool:
        return self._path.decide(condition, otherwise=T.TRUE)

    def fits(self, term: Term, width: int) -> bool:
        return self.holds(fits(term, width))

    def fits_signed(self, term: Term, width: int) -> bool:
        return self.holds(fits_signed(term, width))

    def disjoint(self, a: Term, b: Term) -> bool:
        return self.holds(T.eq(T.and_(a, b), 0))

    def covers(self, mask: Term, term: Term) -> bool:
        return self.holds(T.eq(T.and_(term, T.not_(mask)), 0))

    def sum_fits(self, a: Term, b: Term, width: int) -> bool:
        return self.fits(T.add(T.zext(a, a.width + 1), T.zext(b, a.width + 1)), width)


class Case(NamedTuple):
    """Where all of `assuming` hold, `old` may be replaced by `new`."""

    old: Term
    new: Term
    assuming: tuple[Term, ...]


def cases(identity: Identity, term: Term, bound: Bound) -> list[Case]:
    paths = explore(lambda path: identity.conclude(term, dict(bound), Questions(path)))
    return [Case(term, new, facts) for new, facts in paths if new is not None]


class Shapes:
    """Enumerates the terms that a pattern stands for, unfolded, each with its bindings."""

    def __init__(self, widths: Sequence[int], generator: random.Random) -> None:
        self._widths = widths
        self._random = generator

    def of(self, pattern: str) -> Iterator[tuple[Term, Bound]]:
        root = parse(pattern)
        for width in self._widths:
            yield from self._terms(root, width, {}, "", "t")

    def _constants(self, user: str, width: int) -> Sequence[int]:
        if user in ("shl", "lshr", "ashr"):
            return range(1, width)  # building a term folds all other amounts
        if width <= 4:
            return range(1 << width)
        if OPERATIONS[user].is_float:
            form = FORMATS[width]
            sizes = [form.power_of_two(exponent) for exponent in (0, 3, form.bias - 1, -14)]
            sizes += [self._random.getrandbits(width - 1) for _ in range(2)]
            return [size | sign for size in sizes for sign in (0, form.sign)]
        sizes = [1 << n for n in range(width)] + [0, 3, 6, 7, 10, 14, ones(width - 1)]
        sizes += [self._random.getrandbits(self._random.randint(4, width)) for _ in range(4)]
        return sorted({sign * size % (1 << width) for size in sizes for sign in (1, -1)})

    def _terms(
        self, pattern: Pattern, width: int, bound: Bound, user: str, place: str
    ) -> Iterator[tuple[Term, Bound]]:
        name = pattern.name
        if width not in pattern.widths:
            return
        if name in bound:
            earlier = bound[name]
            if isinstance(earlier, Term) and earlier.width == width:
                yield earlier, bound
        elif pattern.literal is not None:
            yield T.const(pattern.literal, width), bound
        elif pattern.as_integer:
            yield from (
                (T.const(k, width), bound | {name: k}) for k in self._constants(user, width)
            )
        elif pattern.ops in ((), ("const",)):
            yield T.var(name or place, width), bound | {name or place: T.var(name or place, width)}
        else:
            for op in pattern.ops:
                for term, inner in self._nodes(op, pattern, width, bound, place):
                    yield term, inner | {name: term} if name else inner

    def _nodes(
        self, op: str, pattern: Pattern, width: int, bound: Bound, place: str
    ) -> Iterator[tuple[Term, Bound]]:
        for widths in self._operand_widths(op, width):
            partial: list[tuple[tuple[Term, ...], Bound]] = [((), bound)]
            parts = pattern.args or [Pattern()] * len(widths)
            if len(parts) != len(widths):
                continue
            for n, (part, size) in enumerate(zip(parts, widths, strict=True)):
                partial = [
                    ((*args, arg), more)
                    for args, so_far in partial
                    for arg, more in self._terms(part, size, so_far, op, f"{place}{n}")
                ]
            for value, (args, inner) in itertools.product(_values(op, width, widths[0]), partial):
                yield intern(op, width, args, value), inner

    def _operand_widths(self, op: str, width: int) -> list[tuple[int, ...]]:
        row = OPERATIONS[op]
        operands, _, result = row.signature.partition(":")
        gives_float = row.is_float and result in "wx" and not op.startswith("fpto")
        if width != OPERAND_WIDTHS.get(result, width) or (gives_float and width not in FORMATS):
            return []
        free = FORMATS if row.is_float and not op.endswith("itofp") else self._widths
        if op == "concat":
            cuts = [n for n in self._widths if n < width]
            triples = [(a, b - a, width - b) for a, b in itertools.combinations(cuts, 2)]
            bits = [(1,) * width] if 3 < width <= 64 else []
            octets = [(8,) * 4] if width == 32 else []
            return [*((n, width - n) for n in cuts), *triples, *bits, *octets]
        if op == "extract":
            return [(n,) for n in free if n > width]
        if op in ("zext", "sext"):
            return [(n,) for n in free if n < width]
        if operands == "x":
            return [(n,) for n in free if n != width or op != "fconvert"]
        shared = [width] if result == "w" else free
        return [tuple(OPERAND_WIDTHS.get(letter, n) for letter in operands) for n in shared]


def _values(op: str, width: int, source: int) -> Sequence[int]:
    """What `Term.value` can be."""
    if op == "extract":
        spare = source - width
        return sorted({n for n in (0, 1, 8, 31, 32, 33, 32 - width, spare) if 0 <= n <= spare})
    if op == "fconvert":
        return 0, FLUSH, FLUSH_RESULT, FLUSH | FLUSH_RESULT
    return (0, FLUSH) if has_mode(op) else (0,)
