"""Steps that compute on floats. A result that the IR leaves open is stored, and never compared."""

import math

from waveproof.verify.fuzz.values import I32, Type, literal
from waveproof.verify.fuzz.writer import Writer, kind

_PREDICATES = (
    *(f"{order}{test}" for order in "ou" for test in ("eq", "ne", "lt", "le", "gt", "ge")),
    *("ord", "uno"),
)
_ROUNDINGS = ("floor", "ceil", "trunc", "rint", "nearbyint", "round", "roundeven")


def _operand(w: Writer, type: Type) -> str:
    """Often with a change of sign, which an instruction can take as a modifier."""
    value = w.pick(type)
    if w.chance(15):
        value = w.call("fabs", type, (type, value))
    return w.emit(f"fneg {type} {value}") if w.chance(15) else value


def _operands(w: Writer, type: Type, count: int) -> list[tuple[Type, str]]:
    return [(type, _operand(w, type)) for _ in range(count)]


@kind("floats", weight=6)
def float_arithmetic(w: Writer) -> None:
    type, opcode = w.type(True), w.rng.choice(("fadd", "fsub", "fmul"))
    w.result(type, w.op(opcode, type, _operand(w, type), _operand(w, type)))


@kind("floats division", weight=2)
def float_division(w: Writer) -> None:
    type, opcode = w.type(True, vectors=False), w.rng.choice(("fdiv", "fdiv", "sqrt", "frem"))
    (_, a), (_, b) = _operands(w, type, 2)
    value = w.call("sqrt", type, (type, a)) if opcode == "sqrt" else w.op(opcode, type, a, b)
    if w.has(f"exact_{opcode}"):
        w.result(type, value)
    else:
        w.output(type, value, is_loose=True)


@kind("floats", weight=4)
def float_intrinsic(w: Writer) -> None:
    type, style, choose = w.type(True), w.rng.randrange(7), w.rng.choice
    a, b, c = _operands(w, type, 3)
    if style < 2:
        value = w.call(choose(_ROUNDINGS), type, a)
    elif style == 2 and w.has("fma"):
        value = w.call("fma", type, a, b, c)
    elif style == 3:
        value = w.call(choose(("minimumnum", "maximumnum", "minimum", "maximum")), type, a, b)
    elif style == 4:
        # These two may return either zero, and may take a signalling NaN either way.
        plain = [(type, w.op("fadd", type, operand, 0.0)) for _, operand in (a, b)]
        value = w.call(choose(("minnum", "maxnum")), type, *plain)
    elif style == 5:
        value = w.call("copysign", type, a, (type, w.plain_bits(type, b[1])))
    else:
        exponents = type.of_integers(32)
        value = w.call(
            "ldexp", type, a, (exponents, w.op("ashr", exponents, w.pick(exponents), 24))
        )
    w.result(type, value)


@kind("floats")
def float_parts(w: Writer) -> None:
    type, name = w.type(True, vectors=False), w.rng.choice(("frexp", "modf"))
    value, second = _operand(w, type), I32 if name == "frexp" else type
    if name == "frexp":  # The exponent of an infinity or a NaN is left open.
        is_finite = w.op("fcmp olt", type, w.call("fabs", type, (type, value)), math.inf)
        value = w.select(type, is_finite, value, literal(type, 0.0))
    pair = f"{{{type}, {second}}}"
    both = w.call(name, pair, (type, value))
    for position, part in enumerate((type, second)):
        w.result(part, w.emit(f"extractvalue {pair} {both}, {position}"))


@kind("floats", weight=3)
def float_comparison(w: Writer) -> None:
    type = w.type(True)
    truth, (a, b) = type.of_integers(1), _operands(w, type, 2)
    if w.chance(20):
        classes = w.rng.getrandbits(8) << 2 | w.rng.choice((0, 3))  # both kinds of NaN, or neither
        w.result(truth, w.call("is.fpclass", truth, a, (I32, str(classes))))
        return
    holds = w.op(f"fcmp {w.rng.choice(_PREDICATES)}", type, a[1], b[1])
    if w.chance(50):
        w.result(type, w.select(type, holds, a[1], b[1]))
    else:
        w.result(truth, holds)


@kind("floats", weight=4)
def float_conversion(w: Writer) -> None:
    type, style, sign = w.type(True), w.rng.randrange(4), w.rng.choice("su")
    integers = type.of_integers(min(w.type(False).width, 64))
    if style == 0:
        w.result(type, w.emit(f"{sign}itofp {integers} {w.pick(integers, False)} to {type}"))
    elif style == 1:
        w.result(integers, w.call(f"fpto{sign}i.sat", integers, *_operands(w, type, 1)))
    elif style == 2:
        value = _operand(w, type)
        size = w.call("fabs", type, (type, value)) if sign == "s" else value
        below = w.op("fcmp olt", type, size, 2.0 ** (integers.width - (sign == "s")))
        fits = w.op("and", type.of_integers(1), below, w.op("fcmp ogt", type, size, -1.0))
        value = w.select(type, fits, value, literal(type, 0.0))
        w.result(integers, w.emit(f"fpto{sign}i {type} {value} to {integers}"))
    else:
        new = w.type(True)._replace(lanes=type.lanes)
        opcode = "fpext" if new.width > type.width else "fptrunc" if new != type else "bitcast"
        w.result(new, w.emit(f"{opcode} {type} {_operand(w, type)} to {new}"))


@kind("floats loose", weight=2)
def approximation(w: Writer) -> None:
    type, style, choose = w.type(True, vectors=False), w.rng.randrange(5), w.rng.choice
    a, b, c = _operands(w, type, 3)
    if style == 0:
        value = w.call("fmuladd", type, a, b, c)
    elif style == 1:
        product = w.op("fmul contract", type, a[1], b[1])
        value = w.op(f"{choose(('fadd', 'fsub'))} contract", type, product, c[1])
    elif style == 2:
        quotient = f"{type} {a[1]}, {b[1]}"
        value = w.emit(choose((f"fdiv afn {quotient}", f"fdiv {quotient}, !fpmath !{{float 2.5}}")))
    elif style == 3 or type.width == 64:
        value = w.emit(f"call afn {type} @llvm.sqrt({type} {a[1]})")
    else:
        name = choose(("sin", "cos", "exp", "exp2", "exp10", "log", "log2", "log10", "pow"))
        value = w.call(name, type, *((a, b) if name == "pow" else (a,)))
    w.output(type, value, is_loose=True)


@kind("floats amdgcn")
def chip_function(w: Writer) -> None:
    type = w.type(True, vectors=False)
    names = ("rcp", "rsq", "sqrt") + ("exp2", "log", "sin", "cos") * (type.width < 64)
    name = w.rng.choice((*names, "fract", "frexp.mant"))
    value = w.call(f"amdgcn.{name}", type, *_operands(w, type, 1))
    if name in names:  # A compiler may fold these with more precision than the chip has.
        w.output(type, value, is_loose=True)
    else:
        w.result(type, value)
