"""Instructions that move values between the lanes of a wave.

Most are a `gather`, whose arguments are a word with the lane's bit of exec on top, and a lane's
number. It yields those bits as the named lane has them, whether or not that lane is active. A
`scatter` sends each active lane's value to the named lane, and yields 0 where none arrives.
"""

from functools import partial

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import EXEC, Instruction, Register
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.ir import lanes
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term


def shape_of(target: Target) -> lanes.WaveShape:
    return lanes.WaveShape(target.wave_size, 32 if target.has(Feature.PERMUTES_32_LANES) else 64)


def _in_wave(cx: Context, lane: Term) -> Term:
    return T.and_(lane, cx.state.target.wave_size - 1)


def _fetch(cx: Context, value: Term, lane: Term) -> Term:
    offered = T.concat(value, cx.read_mask(Register("s", EXEC)))
    return cx.special_result("gather", lanes.FETCHED_WIDTH, offered, _in_wave(cx, lane))


def read_by_dpp(cx: Context, value: Term) -> tuple[Term, Term]:
    """A source as DPP delivers it, and whether the lane then writes its result."""
    lane = cx.state.lane()
    if value.width != 32:
        raise cx.unsupported("DPP")
    if cx.inst.form.endswith("dpp8"):
        fetched = _fetch(cx, value, lanes.by_table(lane, 8, T.const(cx.modifier("dpp8"), 32)))
        return lanes.received(fetched, from_inactive=bool(cx.modifier("fi"))), T.TRUE
    dpp = lanes.Dpp(*map(cx.modifier, lanes.Dpp._fields))
    return dpp.deliver(lane, _fetch(cx, value, dpp.source(lane)[0]))


def _permute_rows(crosses: bool, cx: Context) -> None:
    """The low bits of `op_sel` stand for DPP's `fi` and `bound_ctrl`."""
    destination, value, *selectors = cx.inst.operands
    words, lane = list(map(cx.read, selectors)), cx.state.lane()
    if len(words) == 1:  # each lane has a selector of its own
        source = T.or_(T.xor(T.and_(lane, ~15), 16 * crosses), T.and_(words[0], 15))
    else:
        source = lanes.by_rows(lane, words[0], words[1], crosses)
    otherwise = T.const(0, 32) if cx.flag("op_sel", 1) else cx.read(destination)
    fetched = _fetch(cx, cx.read(value), source)
    cx.write(destination, lanes.received(fetched, otherwise, cx.flag("op_sel", 0)))


def _swap_wave_halves(cx: Context) -> None:
    destination, value = cx.inst.operands
    if cx.state.target.wave_size == 64:
        fetched = _fetch(cx, cx.read(value), T.xor(cx.state.lane(), 32))
        cx.write(destination, lanes.received(fetched, from_inactive=True))


def _swap_lanes(distance: int, cx: Context) -> None:
    first, second = cx.inst.operands
    if first == second:
        raise cx.unsupported("one register for both operands")
    swap = lanes.Swap(distance, cx.state.lane(), cx.read(first), cx.read(second))
    fetched = _fetch(cx, swap.offered, swap.source)
    results = swap.finish(fetched, cx.modifier("fi"), cx.modifier("bound_ctrl"))
    for operand, result in zip((first, second), results, strict=True):
        cx.write(operand, result)


def _swizzle(cx: Context) -> None:
    cx.refuse("gds")
    destination, value = cx.inst.operands
    source = lanes.by_swizzle(cx.state.lane(), cx.modifier("offset"))
    cx.write(destination, lanes.received(_fetch(cx, cx.read(value), source)))


def _addressed_lane(cx: Context) -> Term:
    cx.refuse("gds")
    address = T.add(cx.read(cx.inst.operands[1]), cx.modifier("offset"))
    return lanes.by_address(cx.state.lane(), address, shape_of(cx.state.target))


def _pull(cx: Context, from_inactive: bool = False) -> None:
    destination, _, value = cx.inst.operands
    fetched = _fetch(cx, cx.read(value), _addressed_lane(cx))
    cx.write(destination, lanes.received(fetched, from_inactive=from_inactive))


def _push(cx: Context) -> None:
    destination, _, value = cx.inst.operands
    goal = _in_wave(cx, _addressed_lane(cx))
    cx.write(destination, cx.special_result("scatter", 32, cx.read(value), goal))


def _read_first_lane(cx: Context) -> None:
    destination, value = cx.inst.operands
    cx.write(destination, cx.special_result("readfirstlane", 32, cx.read(value)))


def _value_and_lane(cx: Context) -> tuple[Term, Term]:
    _, value, lane = cx.inst.operands
    return cx.read(value), _in_wave(cx, cx.read(lane))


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
    "v_permlane16_var_b32": partial(_permute_rows, False),
    "v_permlanex16_var_b32": partial(_permute_rows, True),
    "ds_bpermute_fi_b32": partial(_pull, from_inactive=True),
    "v_permlane64_b32": _swap_wave_halves,
    **{f"v_permlane{n}_swap_b32": partial(_swap_lanes, n) for n in lanes.SWAPS.values()},
    "ds_swizzle_b32": _swizzle,
    "ds_bpermute_b32": _pull,
    "ds_permute_b32": _push,
}


def reads_other_lanes(inst: Instruction) -> bool:
    return "dpp" in inst.form or HANDLERS.get(inst.name, _write_lane) is not _write_lane
