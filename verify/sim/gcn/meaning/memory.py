"""Scalar stores and atomics, and the accesses to LDS and memory that no compiler asks for."""

from functools import partial

from waveproof.specs.gcn import meaning
from waveproof.specs.gcn.isa.instruction import EXEC, M0, Register
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.gcn.meaning.integers import low_ones, pieces
from waveproof.specs.ir.program import Space
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

# The kind of each atomic, by the word in a scalar mnemonic.
_SCALAR_ATOMICS = {
    **{word: word for word in ("add", "sub", "and", "or", "xor", "umin", "umax")},
    **{"smin": "min", "smax": "max", "inc": "uinc_wrap", "dec": "udec_wrap"},
    **{"swap": "xchg", "cmpswap": "cmpxchg"},
}
# The same by word and type, for the instructions whose operand lies in LDS too.
_FROM_LDS = {
    **{(word, "u"): word for word in ("add", "sub", "rsub")},
    **{(word, "b"): word for word in ("and", "or", "xor")},
    **{(word, "i"): word for word in ("min", "max")},
    **{(word, letter): letter + word for word in ("min", "max") for letter in "uf"},
    **{("inc", "u"): "uinc_wrap", ("dec", "u"): "udec_wrap", ("add", "f"): "fadd"},
    ("write", "b"): "store",
}


def _scalar_access(kind: str, width: int, cx: Context) -> None:
    source, base, offset = cx.inst.operands
    distance = T.const(0, 32) if offset is None else cx.read(offset)
    if has_trait(cx.inst.name, Trait.RESOURCE):
        space, address = Space.BUFFER, distance
        buffer = (*pieces(cx.read(base, 128), 32), T.const(0, 32))
    else:
        space, address, buffer = Space.GLOBAL, T.add(cx.read(base, 64), T.zext(distance, 64)), ()
    address = T.add(address, cx.modifier("offset"))
    data, *expected = pieces(cx.read(source, width << (kind == "cmpxchg")), width)
    transfer = Transfer(kind, space, address, width // 8, data, scalar=True, buffer=buffer)
    transfer.expected = expected[0] if expected else None
    if kind != "store" and cx.modifier("glc"):
        cx.write(source, cx.fetch(transfer))
    else:
        cx.action.transfers.append(transfer)


def _like_integer(twin: str, kind: str, cx: Context) -> None:
    """A float atomic that has the operands of an integer one."""
    meaning.HANDLERS[twin](cx)
    cx.action.transfers[-1].kind = kind


def _local(cx: Context, base: Term) -> Term:
    cx.refuse("gds")
    return T.add(base, cx.modifier("offset"))


def _from_m0(cx: Context) -> Term:
    return _local(cx, T.and_(cx.read(Register("s", M0)), 0xFFFF))


def _local_atomic(kind: str, width: int, returns: bool, is_reversed: bool, cx: Context) -> None:
    address, *sources = cx.inst.operands[returns:]
    data, *second = (cx.read(each, width) for each in (sources[::-1] if is_reversed else sources))
    place = _local(cx, cx.read(address))
    if kind == "condxchg":
        place = T.and_(place, 0xFFF8)
    transfer = Transfer(kind, Space.LOCAL, place, width // 8, data, second[0] if second else None)
    if returns:
        cx.write(cx.inst.operands[0], cx.fetch(transfer))
    else:
        cx.action.transfers.append(transfer)


def _exchange_two(width: int, stride: int, cx: Context) -> None:
    destination, address, *sources = cx.inst.operands
    olds = []
    for source, name in zip(sources, ("offset0", "offset1"), strict=True):
        place = T.add(_local(cx, cx.read(address)), stride * width // 8 * cx.modifier(name))
        data = cx.read(source, width)
        olds.append(cx.fetch(Transfer("xchg", Space.LOCAL, place, width // 8, data)))
    cx.write(destination, T.concat(*olds))


def _from_lds(kind: str, width: int, cx: Context) -> None:
    """The operand is some words away. The offset's top bit says to take that from the address."""
    cx.refuse("gds")
    address, distance = cx.read(cx.inst.operands[0]), T.const(cx.modifier("offset"), 15)
    if cx.flag("offset", 15):
        address, distance = T.and_(address, 0x1FFFF), T.extract(address, 17, 15)
    other = T.add(address, T.shl(T.sext(distance, 32), 2))
    data = cx.fetch(Transfer("load", Space.LOCAL, other, width // 8))
    cx.action.transfers.append(Transfer(kind, Space.LOCAL, address, width // 8, data))


def _count_lanes(step: int, cx: Context) -> None:
    """Lanes add in rising order, and each is to get what the first one found."""
    found = cx.fetch(Transfer("add", Space.LOCAL, _from_m0(cx), 4, T.const(step, 32)))
    active = cx.whole_mask(EXEC)
    before = T.unary("popcount", T.and_(active, low_ones(cx.state.lane(), active.width)))
    cx.write(cx.inst.operands[0], T.sub(found, T.mul(T.resize(before, 32), step)))


def _by_lane_number(space: Space, stores: bool, cx: Context) -> None:
    register, *base = cx.inst.operands
    start = T.add(cx.read(base[0], 64), cx.modifier("offset")) if base else _from_m0(cx)
    address = T.add(start, T.zext(T.shl(cx.state.lane(), 2), start.width))
    if stores:
        cx.action.transfers.append(Transfer("store", space, address, 4, cx.read(register)))
    else:
        cx.write(register, cx.fetch(Transfer("load", space, address, 4)))


def _rows_of_width(width: int) -> dict[str, Handler]:
    rows: dict[str, Handler] = {}
    for word, kind in _SCALAR_ATOMICS.items():
        for prefix in ("s", "s_buffer"):
            name = f"{prefix}_atomic_{word}{'_x2' * (width == 64)}"
            rows[name] = partial(_scalar_access, kind, width)
    for (word, letter), kind in _FROM_LDS.items():
        rows[f"ds_{word}_src2_{letter}{width}"] = partial(_from_lds, kind, width)
    kinds = {"rsub_u": "rsub", "mskor_b": "mskor", "cmpst_f": "fcmpxchg", "cmpstore_f": "fcmpxchg"}
    for name, kind in kinds.items():
        for returns, infix in ((False, "_"), (True, "_rtn_")):
            handler = partial(_local_atomic, kind, width, returns, name == "cmpst_f")
            rows[f"ds_{name.replace('_', infix)}{width}"] = handler
    for infix, stride in (("2addr", 1), ("2addr_stride64", 64)):
        rows[f"ds_storexchg_{infix}_rtn_b{width}"] = partial(_exchange_two, width, stride)
    return rows


HANDLERS: dict[str, Handler] = {
    **_rows_of_width(32),
    **_rows_of_width(64),
    **{
        f"{prefix}_store_dword{suffix}": partial(_scalar_access, "store", width)
        for prefix in ("s", "s_buffer")
        for suffix, width in (("", 32), ("x2", 64), ("x4", 128))
    },
    **{
        f"{prefix}_{verb}_addtid_b32": partial(_by_lane_number, space, verb == "store")
        for prefix, space in (("ds", Space.LOCAL), ("global", Space.GLOBAL))
        for verb in ("load", "store")
    },
    **{
        f"{prefix}_atomic_{name}": partial(_like_integer, f"{prefix}_atomic_{twin}", kind)
        for prefix in ("flat", "global", "buffer")
        for name, twin, kind in (
            ("cmpswap_f32", "cmpswap_b32", "fcmpxchg"),
            ("fcmpswap_x2", "cmpswap_b64", "fcmpxchg"),
            ("fmin_x2", "min_i64", "fmin"),
            ("fmax_x2", "max_i64", "fmax"),
        )
    },
    "ds_wrap_rtn_b32": partial(_local_atomic, "wrap", 32, True, False),
    "ds_condxchg32_rtn_b64": partial(_local_atomic, "condxchg", 64, True, False),
    "ds_append": partial(_count_lanes, 1),
    "ds_consume": partial(_count_lanes, -1),
}
