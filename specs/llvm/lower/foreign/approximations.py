"""What LLVM computes for an exponential or a logarithm that `afn` lets it approximate."""

import math

from waveproof.specs.lemmas.floats import Floats, number
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

# The logarithm of the base, as factors whose powers of two are multiplied.
_FACTORS = {"exp": (math.log2(math.e),), "exp10": (3401 / 1024, float.fromhex("0x1.4f0978p-11"))}
# Below this the power is subnormal in f32. So much is then added to the exponent, and taken out.
_SCALINGS = {
    "exp": (-126 * math.log(2), 64, math.e**-64),
    "exp10": (-126 * math.log10(2), 32, 1e-32),
}
_LOG_OF_TWO = {"log": math.log(2), "log10": math.log10(2)}


def _power(op: str, fp: Floats, x: Term) -> Term:
    first, *others = (fp.op("exp2", fp.mul(x, factor)) for factor in _FACTORS[op])
    return fp.mul(first, *others) if others else first


def exponential(op: str, fp: Floats, x: Term) -> Term:
    """The instruction has no subnormal results in f32."""
    if x.width == 16 or fp.flush_f32:
        return _power(op, fp, x)
    least, added, scale = _SCALINGS[op]
    is_small = fp.less(x, least)
    power = _power(op, fp, T.ite(is_small, fp.add(x, added), x))
    return T.ite(is_small, fp.mul(power, scale), power)


def logarithm(op: str, fp: Floats, x: Term) -> Term:
    """Nor has this one subnormal operands."""
    factor = _LOG_OF_TWO[op]
    if x.width == 16 or fp.flush_f32:
        return fp.mul(fp.op("log2", x), factor)
    is_small = fp.less(x, 2.0**-126)
    scaled = fp.ldexp(x, T.ite(is_small, T.const(32, 32), T.const(0, 32)))
    offset = T.ite(is_small, number(-32 * factor, 32), number(0, 32))
    return fp.fma(fp.op("log2", scaled), factor, offset)
