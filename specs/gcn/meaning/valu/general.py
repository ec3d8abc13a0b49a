"""How a row of the vector ALU meets its operands: modifiers, halves, SDWA and DPP."""

from dataclasses import replace
from functools import partial

from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import EXEC, VCC, Operand, Register
from waveproof.specs.gcn.isa.reversal import REVERSED_DIFFERENCES, REVERSED_SHIFTS
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.gcn.meaning.cross_lane import read_by_dpp
from waveproof.specs.gcn.meaning.valu import floats, integers
from waveproof.specs.gcn.meaning.valu.rows import Kind, Row
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_DESTINATION_HALF = 3  # the bit of `op_sel`

# The low bit and the width of each part of a word that SDWA can select.
_SDWA_PARTS = ((0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32))
_PAD, _SIGN_EXTEND, _PRESERVE = range(3)

# Chips that clear the upper half of a 16-bit result still keep it for these.
_KEEP_UPPER_HALF = frozenset(
    {f"v_{name}_f16" for name in ("mad", "mac", "madak", "madmk", "fma", "div_fixup")}
    | {f"v_{name}_{kind}16" for name in ("min3", "max3", "med3") for kind in "fiu"}
    | {"v_mad_u16", "v_mad_i16", "v_add_nc_i16", "v_sub_nc_i16"}
    | {"v_bitop3_b16", "v_ashr_pk_i8_i32", "v_ashr_pk_u8_i32"}
)

# Shift distances that may come from either half of a word.
_HALF_DISTANCES = frozenset({("v_alignbit_b32", 2), ("v_alignbyte_b32", 2)})


def with_sign(value: Term, absolute: bool, negate: bool) -> Term:
    if value.width == 64 and (absolute or negate):
        high = with_sign(T.extract(value, 32, 32), absolute, negate)
        return T.concat(T.extract(value, 0, 32), high)
    if absolute:
        value = T.fabs(value)
    return T.fneg(value) if negate else value


def _sdwa_part(cx: Context, modifier: str) -> tuple[int, int]:
    if cx.modifier(modifier) >= len(_SDWA_PARTS):
        raise cx.unsupported(f"this {modifier}")
    return _SDWA_PARTS[cx.modifier(modifier)]


def _shaped(cx: Context, position: int, kind: Kind, value: Term) -> Term:
    """The source at `position`, given the words that hold it."""
    if cx.inst.form == "sdwa":
        part = T.extract(value, *_sdwa_part(cx, f"src{position}_sel"))
        value = T.resize(part, kind.width, cx.flag("sext", position))
    elif kind.width == 16:
        value = T.extract(value, 16 * cx.flag("op_sel", position), 16)
    elif cx.flag("op_sel", position):
        if (cx.inst.name, position) not in _HALF_DISTANCES:
            raise cx.unsupported("op_sel on a whole word")
        value = T.lshr(value, 16)
    absolute, negate = cx.flag("abs", position), cx.flag("neg", position)
    if kind.letter != "f" and (absolute or negate):
        raise cx.unsupported("a sign modifier on an integer")
    return with_sign(value, absolute, negate)


def _implied(cx: Context, kind: Kind) -> Term:
    if kind.letter == "m":
        return cx.read_mask(Register("s", VCC))
    low = 16 * (kind.width == 16 and cx.flag("op_sel", _DESTINATION_HALF))
    return T.extract(cx.read(cx.inst.operands[0], max(kind.width, 32)), low, kind.width)


def _into_sdwa_part(cx: Context, old: Term, value: Term) -> Term:
    low, width = _sdwa_part(cx, "dst_sel")
    part, unused = T.resize(value, width), cx.modifier("dst_unused")
    if unused != _PRESERVE:
        old = T.const(0, 32)
        part = T.resize(part, 32 - low, unused == _SIGN_EXTEND)
    top = low + part.width
    below = [T.extract(old, 0, low)] if low else []
    above = [T.extract(old, top, 32 - top)] if top < 32 else []
    return T.concat(*below, part, *above)


def _clears_upper_half(cx: Context) -> bool:
    if cx.inst.name == "v_sat_pk_u8_i16":
        return not cx.state.target.has(Feature.TRUE16)
    return cx.state.target.has(Feature.ZEROES_HIGH_HALF) and cx.inst.name not in _KEEP_UPPER_HALF


def _write(cx: Context, operand: Operand, kind: Kind, value: Term) -> None:
    if kind.letter == "m":
        cx.write_mask(operand, value)
    elif cx.inst.form == "sdwa":
        cx.write(operand, _into_sdwa_part(cx, cx.read(operand), value))
    elif kind.width != 16:
        cx.write(operand, value)
    elif _clears_upper_half(cx):
        cx.write(operand, T.zext(value, 32))
    else:
        cx.write_half(operand, value, cx.flag("op_sel", _DESTINATION_HALF))


def compute(cx: Context, row: Row, args: list[Term]) -> tuple[Term, ...]:
    """The row's results, clamped if the instruction asks for it."""
    if row.results[0].letter != "f":
        cx.refuse("omod")
    clamps_float = cx.modifier("clamp") and row.results[0].letter == "f"
    function = row.clamped if cx.modifier("clamp") and not clamps_float else row.function
    if function is None:
        raise cx.unsupported("clamp")
    results = function(cx, *args)
    first, *rest = results if isinstance(results, tuple) else (results,)
    first = cx.scale(first)
    return (cx.clamp(first) if clamps_float else first, *rest)


def _moved_source(cx: Context) -> int:
    has_reversed_shifts = cx.state.target.has(Feature.DPP_MOVES_SHIFTED)
    name = cx.inst.name
    return int(name in REVERSED_DIFFERENCES or (has_reversed_shifts and name in REVERSED_SHIFTS))


def _apply(cx: Context, row: Row, destinations: tuple[Operand, ...], first_source: int) -> None:
    sources = cx.inst.operands[first_source:]
    args, enabled = [], T.TRUE
    for position, kind in enumerate(row.sources):
        if position >= len(sources):
            args.append(_implied(cx, kind))
        elif kind.letter == "m":
            args.append(cx.read_mask(sources[position]))
        else:
            words = cx.read(sources[position], max(kind.width, 32))
            if "dpp" in cx.inst.form and position == _moved_source(cx):
                words, enabled = read_by_dpp(cx, words)
            args.append(_shaped(cx, position, kind, words))
    for operand, kind, value in zip(destinations, row.results, compute(cx, row, args), strict=True):
        _write(cx, operand, kind, value)
    if enabled is not T.TRUE:
        cx.action.writes[:] = [
            (place, T.ite(enabled, value, cx.state.read(place) if place.kind == "v" else T.FALSE))
            for place, value in cx.action.writes
        ]


def ordinary(row: Row, cx: Context) -> None:
    count = len(row.results)
    _apply(cx, row, cx.inst.operands[:count], count)


def _literal_factor(row: Row, cx: Context) -> None:
    """The literal is written second, but modifiers count the addend as the second source."""
    destination, factor, literal, addend = cx.inst.operands
    reordered = replace(cx.inst, operands=(destination, factor, addend, literal))
    swapped = row._replace(function=lambda inner, a, c, b: row.function(inner, a, b, c))
    ordinary(swapped, replace(cx, inst=reordered))


def _compare_to_exec(row: Row, cx: Context) -> None:
    """Older chips name a second destination."""
    named = cx.inst.operands[:-2]
    _apply(cx, row, (Register("s", EXEC),), len(named))
    for operand in named:
        if cx.register(operand).first != EXEC:
            cx.write_mask(operand, cx.action.writes[0][1])


def _swap(cx: Context) -> None:
    a, b = cx.inst.operands
    cx.write(a, cx.read(b))
    cx.write(b, cx.read(a))


def _swap_halves(cx: Context) -> None:
    a, b = cx.inst.operands
    a_high, b_high = cx.flag("op_sel", _DESTINATION_HALF), cx.flag("op_sel", 0)
    x, y = T.extract(cx.read(a), 16 * a_high, 16), T.extract(cx.read(b), 16 * b_high, 16)
    if a != b:
        cx.write_half(a, y, a_high)
        cx.write_half(b, x, b_high)
    elif a_high != b_high:
        cx.write(a, T.concat(x, y) if a_high else T.concat(y, x))


ROWS = integers.ROWS | floats.ROWS
_COMPARISONS = integers.COMPARISONS | floats.COMPARISONS

HANDLERS: dict[str, Handler] = {
    **{name: partial(ordinary, row) for name, row in ROWS.items()},
    **{name: partial(_literal_factor, row) for name, row in ROWS.items() if "mk_" in name},
    **{f"v_cmp_{name}": partial(ordinary, row) for name, row in _COMPARISONS.items()},
    **{f"v_cmpx_{name}": partial(_compare_to_exec, row) for name, row in _COMPARISONS.items()},
    "v_swap_b32": _swap,
    "v_swap_b16": _swap_halves,
}
