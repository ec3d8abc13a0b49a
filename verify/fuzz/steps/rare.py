"""Steps for the operations and intrinsics that real code seldom has."""

from waveproof.verify.fuzz.values import I1, I32, I64, Type, literal
from waveproof.verify.fuzz.writer import GLOBAL, Writer, kind

_F16, _F32 = Type(16, True), Type(32, True)


@kind("floats")
def rounded_integer(w: Writer) -> None:
    type, name = w.type(True, vectors=False), w.rng.choice(("lround", "llround", "lrint", "llrint"))
    value = w.pick(type)
    fits = w.op("fcmp olt", type, w.call("fabs", type, (type, value)), 2.0**15)
    result = I64 if name.startswith("ll") else w.rng.choice((I32, I64))
    w.result(result, w.call(name, result, (type, w.select(type, fits, value, literal(type, 0.5)))))


@kind("floats vectors")
def float_reduction(w: Writer) -> None:
    type = w.type(True)._replace(lanes=w.rng.choice((2, 3, 4)))
    name = w.rng.choice(("fadd", "fmul", "fmin", "fmax", "fminimum", "fmaximum"))
    args = [(type, w.pick(type))]
    if name in ("fadd", "fmul"):
        args.insert(0, (type.scalar, w.pick(type.scalar)))
    elif name in ("fmin", "fmax"):  # These may return either zero, and mind a signalling NaN.
        args = [(type, w.op("fadd", type, args[0][1], 0.0))]
    w.result(type.scalar, w.call(f"vector.reduce.{name}", type.scalar, *args))


@kind("floats")
def half_storage(w: Writer) -> None:
    """Every chip converts to and from half, even one that cannot compute in it."""
    if w.chance(50):
        w.result(_F32, w.emit(f"fpext half {w.pick(_F16, constant=False)} to float"))
    else:
        w.output(_F16, w.emit(f"fptrunc float {w.pick(_F32, constant=False)} to half"))


@kind("floats loose")
def rare_approximation(w: Writer) -> None:
    names = ["powi", "canonicalize", "sincos"]
    names += ["r600.recipsqrt.ieee"] * 2 * w.has("r600")
    names += ["amdgcn.rsq.clamp", "amdgcn.fdiv.fast", "amdgcn.fmed3"] * w.has("amdgcn")
    name = w.rng.choice(names)
    args = [
        (_F32, w.pick(_F32)) for _ in range({"amdgcn.fdiv.fast": 2, "amdgcn.fmed3": 3}.get(name, 1))
    ]
    if name == "sincos":
        both = w.call(name, "{float, float}", *args)
        values = [w.emit(f"extractvalue {{float, float}} {both}, {at}") for at in range(2)]
    else:
        exponent = [(I32, str(w.rng.randint(-3, 9)))] * (name == "powi")
        values = [w.call(name, _F32, *args, *exponent)]
    for value in values:
        w.output(_F32, value, is_loose=True)


@kind("floats amdgcn")
def graphics_float(w: Writer) -> None:
    name, type = w.rng.choice((("fmul.legacy", _F32), ("cvt.pkrtz", _F16._replace(lanes=2))))
    w.output(type, w.call(f"amdgcn.{name}", type, *((_F32, w.pick(_F32)) for _ in range(2))))


@kind("amdgcn dots")
def dot_product(w: Writer) -> None:
    count, clamps = w.rng.choice((2, 4, 8)), w.rng.choice(("true", "false"))
    type = Type(16, lanes=2) if count == 2 else I32
    args = (type, w.pick(type)), (type, w.pick(type)), (I32, w.pick(I32)), (I1, clamps)
    w.result(I32, w.call(f"amdgcn.{w.rng.choice('su')}dot{count}", I32, *args))


@kind("amdgcn dots")
def rare_packed(w: Writer) -> None:
    name = w.rng.choice(("sudot4", "sudot8", "sad.hi.u8", "msad.u8", "cvt.pk.i16", "cvt.pk.u16"))
    type = Type(16, lanes=2) if name.startswith("cvt") else I32
    args = [(I32, w.pick(I32)) for _ in range(2 if type.lanes else 3)]
    if name.startswith("sudot"):  # Each factor has a flag for its sign, and the sum one to clamp.
        first, second, clamps = ((I1, w.rng.choice(("true", "false"))) for _ in range(3))
        args = [first, args[0], second, *args[1:], clamps]
    w.result(type, w.call(f"amdgcn.{name}", type, *args))


@kind("vectors")
def reversal(w: Writer) -> None:
    type = w.type()._replace(lanes=w.rng.choice((2, 3, 4)))
    w.result(type, w.call("vector.reverse", type, (type, w.pick(type))))


@kind()
def promise(w: Writer) -> None:
    """Hints and flags, all of them true."""
    style, value = w.rng.randrange(4), w.small(1 << 12)
    if style == 0:
        w.do(f"call void @llvm.assume(i1 {w.op('icmp ult', I32, value, 1 << 12)})")
    elif style == 1:
        value = w.call("expect", I32, (I32, value), (I32, "0"))
    elif style == 2:
        value = w.op(f"{w.rng.choice(('add', 'mul'))} nuw nsw", I32, value, w.small(1 << 12))
    else:
        value = w.op(
            w.rng.choice(("ashr exact", "sdiv exact")), I32, w.op("shl nuw", I32, value, 4), 4
        )
    w.result(I32, value)


@kind("memory")
def pointer_arithmetic(w: Writer) -> None:
    """An input word, through an address that was a number or was masked."""
    word = I32 if w.has("r600") else I64
    address, offset = w.offset(GLOBAL, "%own.in", w.small(64)), w.rng.randrange(0, 64, 4)
    if w.chance(50):
        address = w.call("ptrmask", GLOBAL, (GLOBAL, address), (word, "-4"))
    else:
        number = w.op("and", word, w.emit(f"ptrtoint {GLOBAL} {address} to {word}"), -4)
        address = w.emit(f"inttoptr {word} {w.op('add', word, number, offset)} to {GLOBAL}")
    w.current.is_uniform = False
    w.result(I32, w.emit(f"load i32, {GLOBAL} {address}, align 4"))
