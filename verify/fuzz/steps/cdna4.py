"""Steps for the intrinsics that came with CDNA 4, but for its matrices."""

from waveproof.specs.ir.intrinsics import TRANSPOSED
from waveproof.specs.terms.conversions import CONVERSIONS, Conversion, width_of
from waveproof.verify.fuzz.values import I1, I32, Type
from waveproof.verify.fuzz.writer import Writer, kind

_FLOATS = {"f32": "float", "f16": "half", "bf16": "bfloat"}
_WAVE_SIZE = 64
_SIZED = tuple[str, int]  # a type, and its bits


def _sized(format: str, bits: int) -> _SIZED:
    """Small floats are kept in words."""
    if format not in _FLOATS:
        count, element, bits = -(-bits // 32), "i32", max(bits, 32)
    else:
        count, element = bits // width_of(format), _FLOATS[format]
    return f"<{count} x {element}>" if count > 1 else element, bits


def signature(conversion: Conversion) -> tuple[_SIZED, list[_SIZED], list[tuple[str, int]]]:
    """The result, the operands, and for each choice of a part its type and how many there are."""
    result = _sized(conversion.result, max(conversion.result_bits, 32))
    if conversion.result_bits == 16 and conversion.elements == 2:
        result = "<2 x i16>", 32
    operands = [result] * (conversion.result_bits < 32)
    each = _sized(conversion.source, conversion.source_bits // conversion.operands)
    operands += [each] * conversion.operands
    operands += [("i32", 32)] * conversion.is_stochastic + [("float", 32)] * conversion.is_scaled
    parts = [conversion.source_bits] * conversion.widens + [conversion.result_bits]
    return result, operands, [("i1" if n == 16 else "i32", 32 // n) for n in parts if n < 32]


def _operand(w: Writer, type: str, bits: int) -> tuple[str, str]:
    source = Type(bits) if bits <= 32 else I32._replace(lanes=4)
    value = w.pick(source)
    if bits > 32:
        order = ", ".join(f"i32 {w.rng.randrange(4)}" for _ in range(bits // 32))
        mask = f"<{bits // 32} x i32> <{order}>"
        value = w.emit(f"shufflevector {source} {value}, {source} poison, {mask}")
        source = I32._replace(lanes=bits // 32)
    return type, w.emit(f"bitcast {source} {value} to {type}")


@kind("amdgcn cdna4", weight=3)
def scaled_conversion(w: Writer) -> None:
    conversion = w.rng.choice(list(CONVERSIONS.values()))
    (type, bits), operands, parts = signature(conversion)
    args = [_operand(w, *each) for each in operands]
    args += [(part, str(w.rng.randrange(count))) for part, count in parts]
    value = w.call(f"amdgcn.{conversion.name.replace('_', '.')}", type, *args)
    words = f"<{bits // 32} x i32>"
    value = w.emit(f"bitcast {type} {value} to {words}")
    for _ in range(min(bits // 32, 2)):
        w.result(I32, w.emit(f"extractelement {words} {value}, i32 {w.rng.randrange(bits // 32)}"))


@kind("amdgcn cdna4", weight=2)
def bits_of_cdna4(w: Writer) -> None:
    style, half = w.rng.randrange(4), Type(16)
    type = w.rng.choice((I32, half)) if style < 2 else I32
    args = [(type, w.pick(type)) for _ in range(3)]
    if style < 2:
        w.result(type, w.call("amdgcn.bitop3", type, *args, (I32, str(w.rng.randrange(256)))))
    elif style == 2:
        w.result(half, w.call(f"amdgcn.ashr.pk.{w.rng.choice('iu')}8.i32", half, *args))
    else:
        w.result(I32, w.call("amdgcn.prng.b32", I32, args[0]))


def _has_whole_waves(w: Writer) -> bool:
    return w.is_convergent and w.has_trips and w.recipe.group_size % _WAVE_SIZE == 0


@kind("amdgcn cdna4", weight=3)
def swap_lanes(w: Writer) -> None:
    """Nothing says what a lane gets from an inactive one."""
    if _has_whole_waves(w):
        w.current.is_uniform = False
        words = [(I32, w.pick(I32)) for _ in range(2)]
        flags = [(I1, w.rng.choice(("true", "false"))) for _ in range(2)]
        name = f"amdgcn.permlane{w.rng.choice((16, 32))}.swap"
        both = w.call(name, "{i32, i32}", *words, *flags)
        for n in w.rng.sample(range(2), w.rng.randint(1, 2)):
            w.result(I32, w.emit(f"extractvalue {{i32, i32}} {both}, {n}"))


@kind("amdgcn cdna4 lds", weight=3)
def transposed_read(w: Writer) -> None:
    """It has a tile of its own, which it fills first."""
    if not _has_whole_waves(w):
        return
    w.current.is_uniform = False
    tile, pair, local = w.fresh("@tile"), I32._replace(lanes=2), "ptr addrspace(3)"
    w.globals.append(f"{tile} = addrspace(3) global [{_WAVE_SIZE + 1} x {pair}] poison, align 8")
    own = w.offset(local, w.offset(local, tile, w.op("shl", I32, "%item", 3)), 8)
    w.do(f"store {pair} {w.pick(pair)}, {local} {own}, align 8")
    bits = w.rng.choice([bits for bits, size in TRANSPOSED.items() if size == pair.bits])
    type = Type(16, lanes=4) if bits == 16 else pair
    value = w.call(f"amdgcn.ds.read.tr{bits}.b64", type, (local, own))
    w.result(type, value)
