"""Instructions that move values between the lanes of a wave.

Most are a `gather`, whose arguments are a value and a lane's number. It yields that value as the
named lane has it, whether or not that lane is active. A `scatter` sends each active lane's value
to the named lane, and yields 0 where none arrives.
"""

from functools import partial

from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import EXEC, Register
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.gcn.meaning.integers import bits_at
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term


def _gather(cx: Context, value: Term, lane: Term, from_inactive: bool) -> tuple[Term, Term]:
    """The other lane's value, and whether it may be used."""
    usable = T.TRUE if from_inactive else cx.read_mask(Register("s", EXEC))
    lane = T.and_(lane, cx.state.target.wave_size - 1)
    moved = cx.special_result("gather", value.width + 1, T.concat(value, usable), lane)
    return T.extract(moved, 0, value.width), T.extract(moved, value.width, 1)


def _gather_or_zero(cx: Context, value: Term, lane: Term, from_inactive: bool = False) -> Term:
    moved, usable = _gather(cx, value, lane, from_inactive)
    return T.ite(usable, moved, T.const(0, value.width))


def _within(lane: Term, size: int, position: Term) -> Term:
    """The lane at `position` in the aligned run of `size` lanes that holds `lane`."""
    return T.or_(T.and_(lane, -size), T.and_(position, size - 1))


def _by_table(lane: Term, size: int, table: Term) -> Term:
    """`table` has a position for each lane of a run, packed as tightly as they go."""
    width = size.bit_length() - 1
    position = bits_at(table, T.mul(T.and_(lane, size - 1), width), width)
    return _within(lane, size, T.zext(position, 32))


def _dpp_source(cx: Context, lane: Term) -> tuple[Term, Term]:
    """The lane that `dpp_ctrl` names, and whether there is one."""
    control = cx.modifier("dpp_ctrl")
    count, column = control & 15, T.and_(lane, 15)
    if control < 0x100:
        return _by_table(lane, 4, T.const(control, 32)), T.TRUE
    by_row = {
        0x100: (T.add(lane, count), T.ult(column, 16 - count)),
        0x110: (T.sub(lane, count), T.not_(T.ult(column, count))),
        0x120: (_within(lane, 16, T.sub(lane, count)), T.TRUE),
        0x150: (_within(lane, 16, T.const(count, 32)), T.TRUE),
        0x160: (T.xor(lane, count), T.TRUE),
    }
    others = {
        0x130: (T.add(lane, 1), T.ult(lane, 63)),
        0x134: (T.add(lane, 1), T.TRUE),
        0x138: (T.sub(lane, 1), T.ne(lane, 0)),
        0x13C: (T.sub(lane, 1), T.TRUE),
        0x140: (T.xor(lane, 15), T.TRUE),
        0x141: (T.xor(lane, 7), T.TRUE),
        0x142: (T.sub(T.and_(lane, -16), 1), T.not_(T.ult(lane, 16))),
        0x143: (T.const(31, 32), T.not_(T.ult(lane, 32))),
    }
    source = by_row.get(control - count) or others.get(control)
    if source is None:
        raise cx.unsupported(f"dpp_ctrl {control:#x}")
    return source


def read_by_dpp(cx: Context, value: Term) -> tuple[Term, Term]:
    """The first source as DPP delivers it, and whether the lane then writes its result."""
    lane, from_inactive = cx.state.lane(), bool(cx.modifier("fi"))
    if value.width != 32:
        raise cx.unsupported("DPP")
    if cx.inst.form.endswith("dpp8"):
        source = _by_table(lane, 8, T.const(cx.modifier("dpp8"), 32))
        return _gather_or_zero(cx, value, source, from_inactive), T.TRUE
    source, exists = _dpp_source(cx, lane)
    moved, usable = _gather(cx, value, source, from_inactive)
    usable = T.and_(usable, exists)
    enabled = T.and_(
        bits_at(T.const(cx.modifier("row_mask"), 4), T.lshr(lane, 4), 1),
        bits_at(T.const(cx.modifier("bank_mask"), 4), T.lshr(lane, 2), 1),
    )
    if not cx.modifier("bound_ctrl"):
        enabled = T.and_(enabled, usable)
    return T.ite(usable, moved, T.const(0, 32)), enabled


def _permute_rows(other_row: bool, cx: Context) -> None:
    """The low bits of `op_sel` stand for DPP's `fi` and `bound_ctrl`."""
    destination, value, low, high = cx.inst.operands
    source = _by_table(cx.state.lane(), 16, T.concat(cx.read(low), cx.read(high)))
    moved, usable = _gather(cx, cx.read(value), T.xor(source, 16 * other_row), cx.flag("op_sel", 0))
    otherwise = T.const(0, 32) if cx.flag("op_sel", 1) else cx.read(destination)
    cx.write(destination, T.ite(usable, moved, otherwise))


def _swap_wave_halves(cx: Context) -> None:
    destination, value = cx.inst.operands
    if cx.state.target.wave_size == 64:
        other = T.xor(cx.state.lane(), 32)
        cx.write(destination, _gather_or_zero(cx, cx.read(value), other, from_inactive=True))


def _swizzle(cx: Context) -> None:
    destination, value = cx.inst.operands
    lane, pattern = cx.state.lane(), cx.modifier("offset")
    if pattern < 0x8000:
        position = T.xor(T.or_(T.and_(lane, pattern), pattern >> 5), pattern >> 10)
        source = _within(lane, 32, position)
    elif pattern < 0xC000:
        source = _by_table(lane, 4, T.const(pattern, 32))
    else:
        raise cx.unsupported("a rotation or FFT pattern")
    cx.write(destination, _gather_or_zero(cx, cx.read(value), source))


def _addressed_lane(cx: Context) -> Term:
    position = T.lshr(T.add(cx.read(cx.inst.operands[1]), cx.modifier("offset")), 2)
    return _within(
        cx.state.lane(), 32 if cx.state.target.has(Feature.PERMUTES_32_LANES) else 64, position
    )


def _pull(cx: Context) -> None:
    destination, _, value = cx.inst.operands
    cx.write(destination, _gather_or_zero(cx, cx.read(value), _addressed_lane(cx)))


def _push(cx: Context) -> None:
    destination, _, value = cx.inst.operands
    cx.write(destination, cx.special_result("scatter", 32, cx.read(value), _addressed_lane(cx)))


def _read_first_lane(cx: Context) -> None:
    destination, value = cx.inst.operands
    cx.write(destination, cx.special_result("readfirstlane", 32, cx.read(value)))


def _value_and_lane(cx: Context) -> tuple[Term, Term]:
    _, value, lane = cx.inst.operands
    return cx.read(value), T.and_(cx.read(lane), cx.state.target.wave_size - 1)


def _read_lane(cx: Context) -> None:
    cx.write(cx.inst.operands[0], cx.special_result("readlane", 32, *_value_and_lane(cx)))


def _write_lane(cx: Context) -> None:
    """Unlike every other vector write, this one ignores exec."""
    destination, (value, lane) = cx.inst.operands[0], _value_and_lane(cx)
    cx.special("writelane", value, lane)
    cx.write(destination, T.ite(T.eq(cx.state.lane(), lane), value, cx.read(destination)))


HANDLERS: dict[str, Handler] = {
    "v_readfirstlane_b32": _read_first_lane,
    "v_readlane_b32": _read_lane,
    "v_writelane_b32": _write_lane,
    "v_permlane16_b32": partial(_permute_rows, False),
    "v_permlanex16_b32": partial(_permute_rows, True),
    "v_permlane64_b32": _swap_wave_halves,
    "ds_swizzle_b32": _swizzle,
    "ds_bpermute_b32": _pull,
    "ds_permute_b32": _push,
}
