"""`fold/`: building a term keeps the meaning of the node that was asked for.

The constructors branch on constants, so these cannot be symbolic. Each operation is built over
every operand of one level, with every constant and every value of the variables, at small widths.
The solver then checks a sample with edge constants at 32 and 64 bits.
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, intern
from waveproof.specs.terms.evaluate import Program
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.folding import BINARY, UNARY, ones
from waveproof.specs.terms.operations import FLUSH, OPERATIONS
from waveproof.verify.proofs.equality import prove_case, refute
from waveproof.verify.proofs.framework import Proof, Session
from waveproof.verify.proofs.instances import Case
from waveproof.verify.proofs.lemmas.samples import falsify

_SMALL_WIDTHS = (1, 3, 4)
_SOLVER_CASES = 20


def _case(op: str, width: int, args: Sequence[Term], value: int = 0) -> Case:
    return Case(intern(op, width, tuple(args), value), T.make(op, width, args, value), ())


def _sweep(cases: Iterator[Case]) -> None:
    for case in dict.fromkeys(cases):
        if case.old is case.new:
            continue
        program = Program([intern("eq", 1, (case.old, case.new))])
        every = [np.arange(1 << x.width, dtype=np.uint64) for x in program.variables]
        grid = (axis.ravel() for axis in np.meshgrid(*every))
        columns = dict(zip(program.variables, grid, strict=True))
        [same] = program(columns)
        if not same.all():
            refute(case, {x: int(column[same.argmin()]) for x, column in columns.items()})


def _arithmetic(op: str, width: int, values: Sequence[int]) -> Iterator[Case]:
    x, constants = T.var("x", width), [T.const(value, width) for value in values]
    leaves = [x, T.var("y", width), *constants]
    if op in UNARY:
        yield from (_case(op, width, [leaf]) for leaf in leaves)
        return
    result = 1 if OPERATIONS[op].signature.endswith("b") else width
    # A constructor looks into an operand only if it has the same operation, or is a sum.
    inner = [T.binary(name, x, c) for name in (op, "add") for c in constants]
    operands = dict.fromkeys(term for term in (*leaves, *inner) if term.width == width)
    for a, b in itertools.product(operands, leaves):
        yield _case(op, result, (a, b))
        yield _case(op, result, (b, a))


def _integer_operation(op: str, session: Session) -> None:
    for width in _SMALL_WIDTHS:
        _sweep(_arithmetic(op, width, range(1 << width)))
    wide = [
        case
        for width in (32, 64)
        for case in _arithmetic(op, width, (0, 1, 7, width, 1 << (width - 1), ones(width)))
        if case.old is not case.new and set(case.old.args) != set(case.new.args)
    ]
    for case in session.random.sample(wide, min(len(wide), _SOLVER_CASES)):
        prove_case(session, case)
    session.admit("every case at small widths, and a seeded sample at 32 and 64 bits")


def _pieces(width: int) -> list[Term]:
    """Terms of each form that the constructors of bit ranges look into."""
    source = T.var("s", 6)
    terms = [T.var(f"x{width}", width), T.const(0, width), T.const(0b10110, width)]
    terms += [T.extract(source, low, width) for low in range(7 - width)]
    for part in range(1, width):
        x = T.var(f"x{part}", part)
        terms += [
            T.zext(x, width),
            T.sext(x, width),
            T.concat(x, T.extract(source, 0, width - part)),
        ]
    return terms


def _bit_ranges(op: str) -> Iterator[Case]:
    for width in range(1, 6):
        for a in _pieces(width):
            if op == "extract":
                for low, end in itertools.combinations(range(width + 1), 2):
                    yield _case(op, end - low, [a], low)
            elif op != "concat":
                yield from (_case(op, wider, [a]) for wider in (width + 1, width + 3))
            elif width <= 3:
                for b in (*_pieces(1), *_pieces(2)):
                    yield _case(op, width + b.width, [a, b])
                    yield _case(op, 2 * b.width + width, [b, a, b])


def _selects() -> Iterator[Case]:
    c = T.var("c", 1)
    for width in (1, 2):
        arms = [T.var("x", width), T.var("y", width), T.const(0, width), T.const(1, width)]
        for args in itertools.product((c, T.not_(c), T.TRUE, T.FALSE), arms, arms):
            yield _case("ite", width, args)


def _float_compares(session: Session) -> None:
    for width, outcomes, flush in itertools.product(FORMATS, range(16), (0, FLUSH)):
        x, y = T.var("x", width), T.var("y", width)
        for args in ((x, y), (y, x)):
            case = _case("fcmp", 1, args, outcomes | flush)
            prove_case(session, case)
        prove_case(session, _case("xor", 1, (case.new, T.TRUE)))


def _float_order(session: Session) -> None:
    """In half precision by the solver, and in the wider formats on samples."""
    names = [op for op, row in OPERATIONS.items() if row.is_float and row.commutes]
    for op, width in itertools.product(names, FORMATS):
        x, y, *rest = (T.var(name, width) for name in "xyz"[: OPERATIONS[op].signature.index(":")])
        for case in (_case(op, width, (x, y, *rest)), _case(op, width, (y, x, *rest))):
            if width == 16 and not rest:
                prove_case(session, case)
            elif values := falsify(T.eq(case.old, case.new), (), session.random, 200):
                refute(case, values)
    session.admit("by the solver in f16; on samples in f32, f64 and for fused products")


def proofs() -> Iterator[Proof]:
    for op in (*BINARY, *UNARY):
        subject = T.binary if op in BINARY else T.unary
        yield Proof(f"fold/{op}", partial(_integer_operation, op), subject, "exhaustive")
    for op in ("extract", "concat", "zext", "sext"):
        check = partial(lambda op, session: _sweep(_bit_ranges(op)), op)
        yield Proof(f"fold/{op}", check, getattr(T, op), "exhaustive")
    yield Proof("fold/ite", lambda session: _sweep(_selects()), T.ite, "exhaustive")
    yield Proof("fold/fcmp", _float_compares, T.fcmp)
    yield Proof("fold/float-order", _float_order, T.floating)
