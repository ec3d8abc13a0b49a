"""Steps on `bfloat` and 8-bit floats, which are kept as integers, and dot products of floats."""

from waveproof.specs.terms.float_formats import FNUZ_BYTES, OCP_BYTES
from waveproof.verify.fuzz.values import I1, I8, I32, I64, Type
from waveproof.verify.fuzz.writer import Writer, kind

_I16, _F32, _F64 = Type(16), Type(32, True), Type(64, True)
_NAMES = {format: name for pair in (FNUZ_BYTES, OCP_BYTES) for name, format in pair.items()}
_TYPES = {"f32": "float", "f16": "half", "bf16": "bfloat"}


def _cast(w: Writer, value: str, old: Type | str, new: Type | str) -> str:
    return w.emit(f"bitcast {old} {value} to {new}")


def _dot(w: Writer, op: str, args: list[str]) -> str:
    _, result, factors = op.split("_")
    pair, total, bits = f"<2 x {_TYPES[factors]}>", _TYPES[result], Type(int(result[-2:]))
    operands: list[tuple[Type | str, str]] = [(pair, _cast(w, a, I32, pair)) for a in args[:2]]
    operands.append((total, _cast(w, args[2], bits, total)))
    operands += [(I1, w.rng.choice(("false", "false", "true")))] * (result == "f32")
    name = "fdot2" if op == "dot2_f32_f16" else f"fdot2.{result}.{factors}"
    return _cast(w, w.call(f"amdgcn.{name}", total, *operands), total, bits)


def opaque_operation(w: Writer, op: str, args: list[str]) -> str:
    """An opaque term on integers, as the intrinsic that means it."""
    way, _, format = op.partition("_")
    if way == "dot2":
        return _dot(w, op, args)
    name = _NAMES[format]
    if way == "from":
        word = w.resize(args[0], I8, 32)
        return _cast(w, w.call(f"amdgcn.cvt.f32.{name}", _F32, (I32, word), (I32, "0")), _F32, I32)
    first, old = (_F32, _cast(w, args[0], I32, _F32)), (I32, "0")
    if way == "pair":
        second = _F32, _cast(w, args[1], I32, _F32)
        word = w.call(f"amdgcn.cvt.pk.{name}.f32", I32, first, second, old, (I1, "false"))
        return w.resize(word, I32, 16)
    word = w.call(f"amdgcn.cvt.sr.{name}.f32", I32, first, (I32, args[1]), old, (I32, "0"))
    return w.resize(word, I32, 8)


@kind("floats amdgcn fp8")
def byte_conversion(w: Writer) -> None:
    name, style = w.rng.choice(("fp8", "bf8")), w.rng.randrange(4)
    word, a, b = (I32, w.pick(I32)), (_F32, w.pick(_F32)), (_F32, w.pick(_F32))
    byte, half = (I32, str(w.rng.randrange(4))), (I1, w.rng.choice(("true", "false")))
    if style == 0:
        w.result(_F32, w.call(f"amdgcn.cvt.f32.{name}", _F32, word, byte))
    elif style == 1:
        pair = _F32._replace(lanes=2)
        w.result(pair, w.call(f"amdgcn.cvt.pk.f32.{name}", pair, word, half))
    elif style == 2:
        w.result(I32, w.call(f"amdgcn.cvt.pk.{name}.f32", I32, a, b, word, half))
    else:
        w.result(I32, w.call(f"amdgcn.cvt.sr.{name}.f32", I32, a, (I32, w.pick(I32)), word, byte))


@kind("floats amdgcn half_dots")
def float_dot_product(w: Writer) -> None:
    others = ("dot2_f32_bf16", "dot2_f16_f16", "dot2_bf16_bf16") * w.has("all_dots")
    op = w.rng.choice(("dot2_f32_f16", *others))
    type = I32 if "f32" in op else _I16
    w.output(type, _dot(w, op, [w.pick(I32), w.pick(I32), w.pick(type)]), is_loose=True)


@kind("floats amdgcn", weight=2)
def brain_float(w: Writer) -> None:
    """Where floats are flushed, only the conversions from and to `float` have a proof."""
    a, b, c = (_cast(w, w.pick(_I16), _I16, "bfloat") for _ in range(3))
    integers, wider = (
        w.rng.choice((_I16, I32, I64)),
        _F32 if w.has("flush") else w.rng.choice((_F32, _F64)),
    )
    expressions = [
        f"fptrunc {wider} {w.pick(wider)} to bfloat",
        f"{w.rng.choice('su')}itofp {integers} {w.pick(integers)} to bfloat",
        *(f"{op} bfloat {a}, {b}" for op in ("fadd", "fsub", "fmul", "fdiv")),
        *(f"call bfloat @llvm.{name}(bfloat {a})" for name in ("sqrt", "floor", "fabs")),
        f"call bfloat @llvm.fma(bfloat {a}, bfloat {b}, bfloat {c})",
        f"call bfloat @llvm.maximumnum(bfloat {a}, bfloat {b})",
    ]
    value = w.emit(expressions[0] if w.has("flush") else w.rng.choice(expressions))
    w.result(_F32, w.emit(f"fpext bfloat {value} to float"))
