"""What the IR's float operations are taken to mean on these chips.

The chips flush subnormals and have neither an exact division nor an exact square root. As llc
does, waveproof lets the operations below stand for what the chips can compute. That changes the
IR's meaning, so it is done before any proof and is never used as an identity within one.
"""

import math
from collections.abc import Callable

from waveproof.specs.assumptions import assumption
from waveproof.specs.errors import Unsupported
from waveproof.specs.lemmas.floats import number
from waveproof.specs.r600.meaning import FLOATS
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.operations import OPERATIONS

_ONE = number(1, 32)


def _quotient(a: Term, b: Term) -> Term:
    reciprocal = FLOATS.op("rcp", b)
    return reciprocal if a is _ONE else FLOATS.mul(a, reciprocal)


def _remainder(a: Term, b: Term) -> Term:
    return FLOATS.add(a, FLOATS.mul(T.fneg(FLOATS.op("ftrunc", _quotient(a, b))), b))


def _turns(angle: Term) -> Term:
    """The chips take half a turn at most, in either direction."""
    return FLOATS.add(FLOATS.op("fract", FLOATS.add(FLOATS.mul(angle, 1 / math.tau), 0.5)), -0.5)


# What each stands for, and the assumption that this makes.
_APPROXIMATIONS: dict[str, tuple[Callable[..., Term], str]] = {
    **dict.fromkeys(("fdiv", "fdiv_2.5ulp", "fdiv_fast"), (_quotient, assumption("r600-division"))),
    **dict.fromkeys(
        ("fsqrt", "fsqrt_1ulp", "fsqrt_fast"),
        (lambda a: FLOATS.op("sqrt", a), assumption("r600-root")),
    ),
    "frem": (_remainder, assumption("r600-division")),
    "fsin": (lambda a: FLOATS.op("sin", _turns(a)), assumption("r600-circular")),
    "fcos": (lambda a: FLOATS.op("cos", _turns(a)), assumption("r600-circular")),
}


def restate(term: Term, assumptions: dict[str, None]) -> Term:
    """One node as the chips understand it. Adds what that assumes to `assumptions`."""
    if not OPERATIONS[term.op].is_float:
        return term
    widths = {term.width} if term.op.endswith("itofp") else {term.args[0].width}
    if term.op == "fconvert":
        widths = {32 if width == 16 else width for width in (term.width, *widths)}
    if 64 in widths:
        raise Unsupported("double precision is not supported on R600 chips")
    if 16 in widths and not term.op.endswith(("itofp", "tosi", "toui")):
        raise Unsupported("R600 chips have no half-precision arithmetic, only conversions")
    assumptions[assumption("r600-flush")] = None
    if term.op in ("fmin_ieee", "fmax_ieee"):
        # The reader gives these only for operands that the IR promises are not NaN.
        return FLOATS.op(term.op.removesuffix("_ieee"), *term.args)
    if term.op == "fconvert":
        return FLOATS.convert(term.args[0], term.width)
    if term.op not in _APPROXIMATIONS:
        return term
    approximation, claim = _APPROXIMATIONS[term.op]
    assumptions[claim] = None
    return approximation(*term.args)
