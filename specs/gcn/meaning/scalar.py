"""The scalar ALU, apart from the bitwise instructions of `masks`."""

from collections.abc import Callable
from functools import partial

from waveproof.specs.gcn.isa.instruction import SCC, Register
from waveproof.specs.gcn.meaning import integers
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.gcn.meaning.integers import operation, pieces, shift
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

# What goes to the destination and to scc. None leaves it alone.
_Results = tuple[Term | None, Term | None]


def _describe(sources: list[str], function: Callable[..., _Results], cx: Context) -> None:
    args = []
    for source in sources:
        position, _, kind = source.partition(":")
        if source == "scc":
            args.append(T.extract(cx.read(Register("s", SCC)), 0, 1))
        elif kind in ("signed", "unsigned"):
            args.append(T.resize(T.const(cx.immediate(int(position)), 16), 32, kind == "signed"))
        else:
            args.append(cx.read(cx.inst.operands[int(position)], int(kind or 32)))
    value, scc = function(*args)
    if value is not None:
        cx.write(cx.inst.operands[0], value)
    if scc is not None:
        cx.write_scc(scc)


def _both(sources: str, function: Callable[..., _Results]) -> Handler:
    """A source is `scc`, or an operand's position with its width or its immediate's kind."""
    return partial(_describe, sources.split(), function)


def _value(sources: str, function: Callable[..., Term]) -> Handler:
    return _both(sources, lambda *args: (function(*args), None))


def _test(sources: str, function: Callable[..., Term]) -> Handler:
    return _both(sources, lambda *args: (None, function(*args)))


def _nonzero(sources: str, function: Callable[..., Term]) -> Handler:
    """scc says whether the result is not zero."""

    def results(*args: Term) -> _Results:
        value = function(*args)
        return value, T.ne(value, 0)

    return _both(sources, results)


def _field(is_signed: bool, a: Term, control: Term) -> Term:
    low, count = T.and_(control, a.width - 1), T.and_(T.lshr(control, 16), 0x7F)
    field = (integers.signed_field if is_signed else integers.unsigned_field)(a, low, count)
    return T.ite(T.ult(count, a.width), field, shift("ashr" if is_signed else "lshr", a, low))


def _shift_and_add(distance: int, a: Term, b: Term) -> _Results:
    total, carry = integers.add_with_carry(T.shl(a, distance), b)
    return total, T.or_(carry, T.ne(T.lshr(a, 32 - distance), 0))


def _maximum(op: str, less: Callable[[Term, Term], Term], cx: Context) -> None:
    is_set, is_certain = cx.state.target.chip.isa.scc_of_equal_maximum

    def results(a: Term, b: Term) -> _Results:
        scc = T.not_(less(a, b)) if is_set else less(b, a)
        if not is_certain:
            scc = T.unless_poison(T.ne(a, b), scc)
        return T.binary(op, a, b), scc

    _describe(["1", "2"], results, cx)


def _absolute(a: Term) -> Term:
    return T.binary("smax", a, T.neg(a))


def _pack(low: int, high: int, a: Term, b: Term) -> Term:
    return T.concat(T.extract(a, low, 16), T.extract(b, high, 16))


def _bit(position: Term, width: int) -> Term:
    return shift("shl", T.const(1, width), position)


def _any_in_quads(a: Term) -> list[Term]:
    return [T.ne(quad, 0) for quad in pieces(a, 4)]


def _rows_of_width(w: int) -> dict[str, Handler]:
    one, two = f"1:{w}", f"1:{w} 2"
    count = integers.count_or_all_ones
    return {
        f"s_lshl_b{w}": _nonzero(two, partial(shift, "shl")),
        f"s_lshr_b{w}": _nonzero(two, partial(shift, "lshr")),
        f"s_ashr_i{w}": _nonzero(two, partial(shift, "ashr")),
        f"s_bfe_u{w}": _nonzero(two, partial(_field, False)),
        f"s_bfe_i{w}": _nonzero(two, partial(_field, True)),
        f"s_bfm_b{w}": _value("1 2", partial(integers.bit_mask, width=w)),
        f"s_brev_b{w}": _value(one, partial(T.unary, "bitreverse")),
        f"s_bcnt0_i32_b{w}": _nonzero(one, lambda a: T.resize(T.unary("popcount", T.not_(a)), 32)),
        f"s_bcnt1_i32_b{w}": _nonzero(one, lambda a: T.resize(T.unary("popcount", a), 32)),
        f"s_ff0_i32_b{w}": _value(one, lambda a: count("ctz", T.not_(a))),
        f"s_ctz_i32_b{w}": _value(one, partial(count, "ctz")),
        f"s_clz_i32_u{w}": _value(one, partial(count, "clz")),
        "s_cls_i32" if w == 32 else "s_cls_i32_i64": _value(one, integers.leading_signs),
        f"s_bitset0_b{w}": _value(f"0:{w} 1", lambda d, a: T.and_(d, T.not_(_bit(a, w)))),
        f"s_bitset1_b{w}": _value(f"0:{w} 1", lambda d, a: T.or_(d, _bit(a, w))),
        f"s_bitcmp0_b{w}": _test(f"0:{w} 1", lambda a, b: T.not_(integers.bits_at(a, b, 1))),
        f"s_bitcmp1_b{w}": _test(f"0:{w} 1", lambda a, b: integers.bits_at(a, b, 1)),
        f"s_quadmask_b{w}": _nonzero(one, lambda a: T.zext(T.concat(*_any_in_quads(a)), w)),
        f"s_wqm_b{w}": _nonzero(one, lambda a: T.concat(*(T.sext(q, 4) for q in _any_in_quads(a)))),
    }


def _comparisons() -> dict[str, Handler]:
    rows = {"s_cmp_eq_u64": _test("0:64 1:64", T.eq), "s_cmp_lg_u64": _test("0:64 1:64", T.ne)}
    for kind, immediate in (("i32", "signed"), ("u32", "unsigned")):
        for name, relation in integers.relations(kind == "i32").items():
            suffix = f"{'lg' if name == 'ne' else name}_{kind}"
            rows[f"s_cmp_{suffix}"] = _test("0 1", relation)
            rows[f"s_cmpk_{suffix}"] = _test(f"0 1:{immediate}", relation)
    return rows


HANDLERS: dict[str, Handler] = {
    "s_add_u32": _both("1 2", integers.add_with_carry),
    "s_addc_u32": _both("1 2 scc", integers.add_with_carry),
    "s_sub_u32": _both("1 2", integers.subtract_with_borrow),
    "s_subb_u32": _both("1 2 scc", integers.subtract_with_borrow),
    "s_add_i32": _both("1 2", integers.signed_add),
    "s_sub_i32": _both("1 2", integers.signed_subtract),
    "s_addk_i32": _both("0 1:signed", integers.signed_add),
    **{f"s_lshl{n}_add_u32": _both("1 2", partial(_shift_and_add, n)) for n in (1, 2, 3, 4)},
    "s_add_nc_u64": _value("1:64 2:64", T.add),
    "s_sub_nc_u64": _value("1:64 2:64", T.sub),
    "s_mul_u64": _value("1:64 2:64", T.mul),
    "s_mul_i32": _value("1 2", T.mul),
    "s_mulk_i32": _value("0 1:signed", T.mul),
    "s_mul_hi_u32": _value("1 2", operation("umulh")),
    "s_mul_hi_i32": _value("1 2", operation("smulh")),
    "s_min_i32": _both("1 2", lambda a, b: (T.binary("smin", a, b), T.slt(a, b))),
    "s_min_u32": _both("1 2", lambda a, b: (T.binary("umin", a, b), T.ult(a, b))),
    "s_max_i32": partial(_maximum, "smax", T.slt),
    "s_max_u32": partial(_maximum, "umax", T.ult),
    "s_abs_i32": _nonzero("1", _absolute),
    "s_absdiff_i32": _nonzero("1 2", lambda a, b: _absolute(T.sub(a, b))),
    "s_movk_i32": _value("1:signed", lambda a: a),
    "s_cmovk_i32": _value("scc 1:signed 0", T.ite),
    "s_sext_i32_i8": _value("1", lambda a: T.sext(T.extract(a, 0, 8), 32)),
    "s_sext_i32_i16": _value("1", lambda a: T.sext(T.extract(a, 0, 16), 32)),
    "s_pack_ll_b32_b16": _value("1 2", partial(_pack, 0, 0)),
    "s_pack_lh_b32_b16": _value("1 2", partial(_pack, 0, 16)),
    "s_pack_hl_b32_b16": _value("1 2", partial(_pack, 16, 0)),
    "s_pack_hh_b32_b16": _value("1 2", partial(_pack, 16, 16)),
    "s_bitreplicate_b64_b32": _value(
        "1", lambda a: T.concat(*(T.sext(bit, 2) for bit in pieces(a, 1)))
    ),
    **_rows_of_width(32),
    **_rows_of_width(64),
    **_comparisons(),
}
