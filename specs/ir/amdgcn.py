"""The meaning of the `llvm.amdgcn` intrinsics that are no single operation of the term language."""

from collections.abc import Callable
from functools import partial

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import inputs
from waveproof.specs.ir.arithmetic import Floats, Value, bytes_of, float_constant
from waveproof.specs.terms import build as T
from waveproof.specs.terms.conversions import RANDOM_TAPS
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import FNUZ_BYTES, OCP_BYTES, SMALL_FORMATS
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.operations import EQUAL, GREATER, UNORDERED
from waveproof.specs.terms.words import clamp, with_field


def bit_field(shift_back: str, a: Term, offset: Term, size: Term) -> Term:
    size = T.and_(size, a.width - 1)
    spare = T.neg(size)
    field = T.binary(shift_back, T.shl(T.binary(shift_back, a, offset), spare), spare)
    return T.ite(T.eq(size, 0), T.const(0, a.width), field)


def multiply24(is_signed: bool, a: Term, b: Term, width: int) -> Term:
    wide_a, wide_b = (T.resize(T.extract(x, 0, 24), width, is_signed) for x in (a, b))
    return T.mul(wide_a, wide_b)


def permute(high: Term, low: Term, selectors: Term) -> Term:
    sources = bytes_of(low) + bytes_of(high)
    signs = [T.ashr(byte, 7) for byte in sources[1::2]]
    chosen = []
    for selector in bytes_of(selectors):
        byte = T.const(0xFF, 8)
        for number, source in enumerate([*sources, *signs, T.const(0, 8)]):
            byte = T.ite(T.eq(selector, number), source, byte)
        chosen.append(byte)
    return T.concat(*chosen)


def first_unlike_sign(a: Term) -> Term:
    magnitude = T.xor(a, T.ashr(a, a.width - 1))
    return T.ite(T.eq(magnitude, 0), T.const(-1, a.width), T.unary("clz", magnitude))


def count_below_lane(first_lane: int, mask: Term, base: Term) -> Term:
    below = T.add(T.shl(T.const(1, 64), T.zext(inputs.LANE_ID, 64)), -1)
    return T.add(T.unary("popcount", T.and_(mask, T.extract(below, first_lane, 32))), base)


def sum_of_differences(size: int, a: Term, b: Term, total: Term) -> Term:
    for low in range(0, 32, size):
        x, y = (T.zext(T.extract(word, low, size), 32) for word in (a, b))
        total = T.add(total, T.sub(T.binary("umax", x, y), T.binary("umin", x, y)))
    return total


def masked_differences(a: Term, reference: Term, total: Term) -> Term:
    """Bytes whose reference is zero do not count."""
    kept = (T.ite(T.eq(y, 0), y, x) for x, y in zip(bytes_of(a), bytes_of(reference), strict=True))
    return sum_of_differences(8, T.concat(*kept), reference, total)


def median(floats: Floats, a: Term, b: Term, c: Term) -> Term:
    low, high = floats.apply("fmin_ieee", a, b), floats.apply("fmax_ieee", a, b)
    median = floats.apply("fmax_ieee", low, floats.apply("fmin_ieee", high, c))
    any_nan = T.or_(floats.compare(UNORDERED, a, b), floats.compare(UNORDERED, c, c))
    return T.ite(any_nan, floats.apply("fmin_ieee", low, c), median)


def legacy_multiply(floats: Floats, a: Term, b: Term) -> Term:
    zero = T.const(0, a.width)
    any_zero = T.or_(floats.compare(EQUAL, a, zero), floats.compare(EQUAL, b, zero))
    return T.ite(any_zero, zero, floats.apply("fmul", a, b))


def average_bytes(a: Term, b: Term, rounding: Term) -> Term:
    sums = (
        T.add(T.add(T.zext(x, 9), T.zext(y, 9)), T.zext(T.extract(up, 0, 1), 9))
        for x, y, up in zip(bytes_of(a), bytes_of(b), bytes_of(rounding), strict=True)
    )
    return T.concat(*(T.extract(total, 1, 8) for total in sums))


def clamped_rsq(floats: Floats, a: Term) -> Term:
    largest = T.add(float_constant(float("inf"), a.width), -1)
    below = floats.apply("fmin_ieee", floats.apply("rsq", a), largest)
    return floats.apply("fmax_ieee", below, T.fneg(largest))


def dot(size: int, signs: tuple[bool, ...], floats: Floats, *args: Value) -> Value:
    """`signs` says whether each factor is signed, and whether the sum is."""
    a, b, total, clamps = (T.concat(*arg) for arg in args)
    *signed_factors, is_signed = signs
    width = 64 if clamps is T.TRUE else 32
    total = T.resize(total, width, is_signed)
    for low in range(0, 32, size):
        factors = zip((a, b), signed_factors, strict=True)
        x, y = (T.resize(T.extract(word, low, size), width, sign) for word, sign in factors)
        total = T.add(total, T.mul(x, y))
    if width == 64 and is_signed:
        total = T.binary("smax", T.binary("smin", total, ones(31)), ~ones(31))
    elif width == 64:
        total = T.binary("umin", total, ones(32))
    return (T.extract(total, 0, 32),)


def mixed_dot(size: int, floats: Floats, *args: Value) -> Value:
    (a_is_signed,), a, (b_is_signed,), b, *rest = args
    return dot(size, (a_is_signed is T.TRUE, b_is_signed is T.TRUE, True), floats, a, b, *rest)


def saturated_halves(is_signed: bool, floats: Floats, *args: Value) -> Value:
    def saturated(a: Term) -> Term:
        if is_signed:
            return T.binary("smax", T.binary("smin", a, ones(15)), ~ones(15))
        return T.binary("umin", a, ones(16))

    return tuple(T.extract(saturated(a), 0, 16) for (a,) in args)


def halves_toward_zero(floats: Floats, *args: Value) -> Value:
    halves = []
    for (a,) in args:
        nearest = floats.convert(a, 16)
        rounded_up = floats.compare(GREATER, T.fabs(floats.convert(nearest, 32)), T.fabs(a))
        halves.append(T.sub(nearest, T.zext(rounded_up, 16)))
    return tuple(halves)


def align_bytes(high: Term, low: Term, count: Term) -> Term:
    return T.extract(T.lshr(T.concat(low, high), T.zext(T.shl(T.and_(count, 3), 3), 64)), 0, 32)


def high_differences(a: Term, b: Term, total: Term) -> Term:
    return T.add(T.shl(sum_of_differences(8, a, b, T.const(0, 32)), 16), total)


def by_truth_table(table: int, *args: Term) -> Term:
    """Bit by bit. The first operand gives the highest bit of the index into `table`."""

    def rows(table: int, first: Term, *rest: Term) -> Term:
        half = 1 << len(rest)
        low, high = table & ones(half), table >> half & ones(half)
        clear, set = (rows(t, *rest) if rest else T.const(-t, first.width) for t in (low, high))
        if low == high:
            return clear
        if low == high ^ ones(half):
            return T.xor(first, clear)
        if high == ones(half):
            return T.or_(first, clear)
        if low == ones(half):
            return T.or_(T.not_(first), set)
        return T.or_(T.and_(first, set), T.and_(T.not_(first), clear))

    return rows(table, *args)


def shifted_bytes(is_signed: bool, a: Term, b: Term, distance: Term) -> Term:
    lowest, highest = (-128, 127) if is_signed else (0, 255)
    return T.concat(*(T.extract(clamp(T.ashr(x, distance), lowest, highest), 0, 8) for x in (a, b)))


def next_random(a: Term) -> Term:
    return T.xor(T.shl(a, 1), T.and_(T.ashr(a, 31), RANDOM_TAPS))


def first_bit(place: Term, width: int) -> int:
    if place.op != "const" or place.value * width >= 32:
        raise Unsupported(f"a word has no part {place} of {width} bits")
    return place.value * width


def _by_format(name: str, meaning: Callable[[str], Term]) -> Term:
    """`name` is `fp8` or `bf8`, whose format is the chip's."""
    return T.ite(inputs.HAS_OCP_BYTES, meaning(OCP_BYTES[name]), meaning(FNUZ_BYTES[name]))


def from_byte(byte: Term, format: str) -> Term:
    return T.floating(f"from_{format}", byte)


def from_bytes(name: str, count: int, floats: Floats, *args: Value) -> Value:
    (word,), (place,) = args
    chosen = T.extract(word, first_bit(place, 8 * count), 8 * count)
    return tuple(_by_format(name, partial(from_byte, byte)) for byte in bytes_of(chosen))


def _saturated(a: Term, name: str) -> Term:
    """A `float`, limited to what 8 bits can hold. Only the OCP's formats limit an infinity too."""
    format, size = SMALL_FORMATS[name], T.fabs(a)
    largest = float_constant(format.size_of(format.largest), 32)
    stop = T.add(float_constant(float("inf"), 32), int(name in OCP_BYTES.values()))
    overflows = T.and_(T.ult(largest, size), T.ult(size, stop))
    return T.ite(overflows, T.or_(T.xor(a, size), largest), a)


def to_bytes(way: str, a: Term, b: Term, saturates: bool, format: str) -> Term:
    """It `saturates` under the FP16_OVFL bit of MODE."""
    if saturates:
        a, b = _saturated(a, format), _saturated(b, format) if way == "pair" else b
    return T.floating(f"{way}_{format}", a, b)


def into_word(way: str, name: str, floats: Floats, *args: Term) -> Term:
    a, b, old, place = args
    field = _by_format(name, partial(to_bytes, way, a, b, floats.saturates))
    return with_field(old, first_bit(place, field.width), field)


def float_dot(op: str, floats: Floats, *args: Value) -> Value:
    a, b, addend, *clamps = (T.concat(*arg) for arg in args)
    total = T.floating(op, a, b, addend)
    if T.TRUE in clamps:
        total = floats.apply("fmax", total, T.const(0, 32))
        total = floats.apply("fmin", total, float_constant(1.0, 32))
    return (total,)
