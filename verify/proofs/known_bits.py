"""`known-bits/`: the production transfer functions and questions, run on symbolic facts."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from waveproof.specs.terms import build as T
from waveproof.specs.terms import known_bits
from waveproof.specs.terms.core import Term, intern
from waveproof.specs.terms.known_bits import SIGN_TRANSFERS, TRANSFERS, KnownBits
from waveproof.verify.proofs.framework import Proof, Refuted, Session
from waveproof.verify.proofs.instances import Questions, Shapes
from waveproof.verify.proofs.lemmas.samples import describe
from waveproof.verify.proofs.symbolic import Integer, Path, explore

_WIDTHS = (1, 5, 8, 32, 64)
_PRODUCT_WIDTHS = (1, 5, 8)  # a wider product is beyond bit-blasting
_SHAPES = 12


class _Facts(KnownBits):
    """Arbitrary facts about each term that is asked for. `assuming` says that they are true."""

    def __init__(self, path: Path, width: int) -> None:
        self._path = path
        self._room = 2 * width + 10  # so that no Python integer in the code under proof overflows
        self.assuming: list[Term] = []

    def _unknown(self, name: str, width: int) -> tuple[Term, Any]:
        variable = T.var(name, width)
        return variable, Integer(T.zext(variable, self._room), self._path)

    def of(self, term: Term) -> tuple[Any, Any]:
        zeros, zeros_fact = self._unknown(f"zeros({term})", term.width)
        ones, ones_fact = self._unknown(f"ones({term})", term.width)
        self.assuming += (T.eq(T.and_(term, zeros), 0), T.eq(T.and_(term, ones), ones))
        return zeros_fact, ones_fact

    def sign_bits(self, term: Term) -> Any:
        _, count = self._unknown(f"sign_bits({term})", 8)
        self.assuming += (T.ne(count.term, 0), self.has_sign_bits(term, count))
        return count

    def _lifted(self, value: Integer | int) -> Term:
        return value.term if isinstance(value, Integer) else T.const(value, self._room)

    def has_bits(self, term: Term, bits: tuple[Any, Any]) -> Term:
        value, (zeros, ones) = T.zext(term, self._room), map(self._lifted, bits)
        clear = T.zext(T.not_(term), self._room)
        return T.and_(T.eq(T.and_(clear, zeros), zeros), T.eq(T.and_(value, ones), ones))

    def has_sign_bits(self, term: Term, count: Integer | int) -> Term:
        actual = T.unary("clz", T.xor(term, T.ashr(term, term.width - 1)))
        return T.not_(T.slt(T.zext(actual, self._room), self._lifted(count)))


def _prove(session: Session, subject: Term, claim: Callable[[_Facts], Term]) -> None:
    def run(path: Path) -> tuple[Term, list[Term]]:
        facts = _Facts(path, max(term.width for term in (subject, *subject.args)))
        return claim(facts), facts.assuming

    for (holds, assuming), decisions in explore(run):
        values = session.counterexample(holds, (*assuming, *decisions), exact=True)
        if values is not None:
            raise Refuted(f"{describe(values)}\nwhat is then said of {subject} is false")


def _terms(session: Session, op: str) -> list[Term]:
    is_product = op in ("mul", "umulh")
    shapes = Shapes(_PRODUCT_WIDTHS if is_product else _WIDTHS, session.random)
    if op == "const":
        return [T.const(session.random.getrandbits(width), width) for width in _WIDTHS * 4]
    terms = [term for term, _ in shapes.of(f"{op}(*)")]
    particular: list[Term] = []
    if op in ("shl", "lshr", "ashr"):
        particular = [term for term, _ in shapes.of(f"{op}(x, $k)")]
    elif op in ("concat", "extract"):
        terms, particular = [], terms
    if op == "concat":
        x = T.var("x", 32)
        terms += [intern(op, 64, (x, T.ashr(x, k))) for k in (30, 31)]
    if is_product:
        session.admit("at widths up to 8; the code is the same at every width")
    return terms + session.some(particular, _SHAPES, "shapes")


def _transfer(op: str, session: Session) -> None:
    def claim(term: Term, facts: _Facts) -> Term:
        return facts.has_bits(term, TRANSFERS[op](term, *map(facts.of, term.args)))

    for term in _terms(session, op):
        _prove(session, term, partial(claim, term))


def _sign_transfer(op: str, session: Session) -> None:
    def claim(term: Term, facts: _Facts) -> Term:
        return facts.has_sign_bits(term, SIGN_TRANSFERS[op](term, *map(facts.sign_bits, term.args)))

    for term in _terms(session, op):
        _prove(session, term, partial(claim, term))


def _leading(session: Session) -> None:
    def claim(x: Term, facts: _Facts) -> Term:
        return facts.has_sign_bits(x, known_bits.leading_known(facts.of(x), x.width))

    for x in (T.var("x", width) for width in _WIDTHS):
        _prove(session, x, partial(claim, x))


def _question(name: str, session: Session) -> None:
    """A yes implies the hypothesis that the proofs of rules take it for."""

    def claim(arguments: tuple[Term | int, ...], facts: _Facts) -> Term:
        meaning = Path([])
        is_true = getattr(Questions(meaning), name)(*arguments)
        if not getattr(facts, name)(*arguments):
            return T.TRUE
        return meaning.facts[0] if meaning.facts else T.const(is_true, 1)

    for width in (1,) if name == "holds" else _WIDTHS:
        x, y = T.var("x", width), T.var("y", width)
        for length in sorted({0, 1, width // 2, width - 1, width}):
            arguments = {
                "holds": (x,),
                "fits": (x, length),
                "fits_signed": (x, length),
                "sum_fits": (x, y, length),
            }.get(name, (x, y))
            _prove(session, x, partial(claim, arguments))


def proofs() -> Iterator[Proof]:
    for op, function in TRANSFERS.items():
        yield Proof(f"known-bits/{op}", partial(_transfer, op), function)
    for op, counter in SIGN_TRANSFERS.items():
        yield Proof(f"known-bits/sign/{op}", partial(_sign_transfer, op), counter)
    yield Proof("known-bits/sign/leading", _leading, known_bits.leading_known)
    for name in ("holds", "fits", "fits_signed", "disjoint", "covers", "sum_fits"):
        yield Proof(f"known-bits/ask/{name}", partial(_question, name), getattr(KnownBits, name))
