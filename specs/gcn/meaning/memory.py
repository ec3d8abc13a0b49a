"""Loads, stores and atomics.

A scratch address is a byte offset in the lane's private memory. The address of a buffer instruction
is an offset too, and its resource decides where that lies.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import M0, Operand, Register
from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.gcn.meaning.integers import pieces
from waveproof.specs.ir.intrinsics import TRANSPOSED
from waveproof.specs.ir.lanes import WIDE_ROW_MASK, place_in_row
from waveproof.specs.ir.program import Space
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_WORDS = {"b32": 4, "b64": 8, "b96": 12, "b128": 16}
LOADS = {"u8": 1, "i8": 1, "u16": 2, "i16": 2, **_WORDS}
_SCALAR_LOADS = {**LOADS, "b256": 32, "b512": 64}
STORES = {"b8": 1, "b16": 2, **_WORDS}

# By the mnemonic's word and the first letter of its type.
_ATOMICS = {
    ("add", "u"): "add",
    ("sub", "u"): "sub",
    ("inc", "u"): "uinc_wrap",
    ("dec", "u"): "udec_wrap",
    ("cond_sub", "u"): "usub_cond",
    ("sub_clamp", "u"): "usub_sat",
    ("add", "f"): "fadd",
    **{(op, "b"): op for op in ("and", "or", "xor")},
    **{(op, "i"): op for op in ("min", "max")},
    **{(op, letter): letter + op for op in ("min", "max") for letter in "uf"},
}
_PACKED = ("f16", "bf16")
_OLDER_TYPES = {"ubyte": "u8", "sbyte": "i8", "ushort": "u16", "sshort": "i16", "dword": "b32"}
MEMORY_ATOMICS = _ATOMICS | {("swap", "b"): "xchg", ("cmpswap", "b"): "cmpxchg"}


class _Place(NamedTuple):
    space: Space
    address: Term
    buffer: tuple[Term, ...] = ()

    def transfer(
        self, kind: str, size: int, data: Term | None = None, expected: Term | None = None
    ) -> Transfer:
        return Transfer(kind, self.space, self.address, size, data, expected, buffer=self.buffer)


_Addressing = Callable[[Context, tuple[Operand, ...]], _Place]


def _global(cx: Context, operands: tuple[Operand, ...]) -> _Place:
    vector, base = operands
    if base is None:
        return _Place(Space.GLOBAL, cx.read(vector, 64))
    return _Place(Space.GLOBAL, T.add(cx.read(base, 64), T.zext(cx.read(vector), 64)))


def _scratch(cx: Context, operands: tuple[Operand, ...]) -> _Place:
    address = T.const(0, 32)
    for operand in operands:
        if operand is not None:
            address = T.add(address, cx.read(operand))
    return _Place(Space.PRIVATE, address)


def _flat(cx: Context, operands: tuple[Operand, ...]) -> _Place:
    return _Place(Space.FLAT, cx.read(operands[0], 64))


def _local(cx: Context, operands: tuple[Operand, ...]) -> _Place:
    return _Place(Space.LOCAL, cx.read(operands[0]))


def _buffer(cx: Context, operands: tuple[Operand, ...]) -> _Place:
    vector, resource, scalar_offset = operands
    count = cx.modifier("idxen") + cx.modifier("offen")
    words = pieces(cx.read(vector, 32 * count), 32) if count else []
    rest = (cx.read(scalar_offset), *words[: cx.modifier("idxen")])
    offset = words[-1] if cx.modifier("offen") else T.const(0, 32)
    if cx.scratch_offset is not None:
        return _Place(Space.PRIVATE, T.add(offset, cx.scratch_offset))
    return _Place(Space.BUFFER, offset, (*pieces(cx.read(resource, 128), 32), *rest))


def _place(cx: Context, addressing: _Addressing, operands: tuple[Operand, ...]) -> _Place:
    cx.refuse("gds", "tfe")
    place = addressing(cx, operands)
    return place._replace(address=T.add(place.address, cx.modifier("offset")))


def _in_words(value: Term, kind: str) -> Term:
    return T.resize(value, max(32, value.width), kind[0] == "i")


def _load_to_lds(addressing: _Addressing, kind: str, cx: Context) -> None:
    """Each lane has its place in LDS, from m0 on. The offset counts on both sides."""
    operands, size = cx.inst.operands[bool(cx.modifier("lds")) :], LOADS[kind]
    is_wide = cx.state.target.has(Feature.WIDE_LDS_LOADS)
    if size > 4 and not is_wide:
        raise cx.unsupported("lds")
    value = cx.fetch(_place(cx, addressing, operands).transfer("load", size))
    row = T.and_(cx.read(Register("s", M0)), WIDE_ROW_MASK if is_wide else 0xFFFF)
    start = T.add(row, cx.modifier("offset"))
    own = _Place(Space.LOCAL, T.add(start, place_in_row(cx.state.lane(), size)))
    data = T.resize(value, max(32, 8 * size), kind[0] == "i")
    cx.action.transfers.append(own.transfer("store", data.width // 8, data))


def _load_transposed(element_bits: int, cx: Context) -> None:
    """The special action has the operands of a `Transposition`, and yields its results."""
    destination, address = cx.inst.operands
    size = TRANSPOSED[element_bits] // 8
    value = cx.fetch(_place(cx, _local, (address,)).transfer("load", size))
    words = pieces(value, 32)
    cx.write(
        destination, cx.special_words("transpose", len(words), *words, T.const(element_bits, 32))
    )


def _load(addressing: _Addressing, kind: str, half: int | None, cx: Context) -> None:
    """With `half`, the value goes to that half of the register, and the other is kept."""
    if half is None and cx.modifier("lds"):
        _load_to_lds(addressing, kind, cx)
        return
    cx.refuse("lds")
    if half is not None and cx.state.target.has(Feature.SRAMECC):
        raise cx.unsupported("SRAM ECC, which decides what becomes of the other half,")
    destination, size = cx.inst.operands[0], LOADS[kind]
    value = cx.fetch(_place(cx, addressing, cx.inst.operands[1:]).transfer("load", size))
    if half is None:
        cx.write(destination, _in_words(value, kind))
    else:
        cx.write_half(destination, T.resize(value, 16, kind[0] == "i"), bool(half))


def _store(addressing: _Addressing, size: int, low: int, cx: Context) -> None:
    cx.refuse("lds")
    operands = list(cx.inst.operands)
    source = operands.pop(0 if addressing is _buffer else 1)
    data = T.extract(cx.read(source, max(32, 8 * size)), low, 8 * size)
    place = _place(cx, addressing, tuple(operands))
    cx.action.transfers.append(place.transfer("store", size, data))


def _modify(cx: Context, kind: str, place: _Place, data: list[Term], destination: Operand) -> None:
    """`data` is the operand, and for a compare-and-swap then the expected value."""
    expected = data[1] if kind == "cmpxchg" else None
    transfer = place.transfer(kind, data[0].width // 8, data[0], expected)
    if destination is None:
        cx.action.transfers.append(transfer)
    else:
        cx.write(destination, cx.fetch(transfer))


def _atomic(addressing: _Addressing, kind: str, width: int, cx: Context) -> None:
    destination, *operands = cx.inst.operands
    source = destination if addressing is _buffer else operands.pop(1)
    data = pieces(cx.read(source, 2 * width if kind == "cmpxchg" else width), width)
    place = _place(cx, addressing, tuple(operands))
    _modify(cx, kind, place, data, destination if cx.modifier("glc") else None)


def _local_atomic(kind: str, width: int, returns: bool, expected_first: bool, cx: Context) -> None:
    address, *sources = cx.inst.operands[returns:]
    data = [cx.read(source, width) for source in (sources[::-1] if expected_first else sources)]
    destination = cx.inst.operands[0] if returns else None
    _modify(cx, kind, _place(cx, _local, (address,)), data, destination)


def _two_places(cx: Context, address: Operand, stride: int) -> list[_Place]:
    space, base, _ = _place(cx, _local, (address,))
    return [_Place(space, T.add(base, stride * cx.modifier(f"offset{n}"))) for n in range(2)]


def _load_two(size: int, stride: int, cx: Context) -> None:
    destination, address = cx.inst.operands
    values = [cx.fetch(at.transfer("load", size)) for at in _two_places(cx, address, stride)]
    cx.write(destination, T.concat(*values))


def _store_two(size: int, stride: int, cx: Context) -> None:
    address, *sources = cx.inst.operands
    for place, source in zip(_two_places(cx, address, stride), sources, strict=True):
        cx.action.transfers.append(place.transfer("store", size, cx.read(source, 8 * size)))


def _scalar_load(kind: str, cx: Context) -> None:
    destination, base, offset = cx.inst.operands
    address = cx.read(base, 64)
    if offset is not None:
        address = T.add(address, T.zext(cx.read(offset), 64))
    address = T.add(address, cx.modifier("offset"))
    transfer = Transfer("load", Space.CONSTANT, address, _SCALAR_LOADS[kind], scalar=True)
    cx.write(destination, _in_words(cx.fetch(transfer), kind))


def _scalar_buffer_load(kind: str, cx: Context) -> None:
    destination, resource, offset = cx.inst.operands
    address = T.add(T.const(0, 32) if offset is None else cx.read(offset), cx.modifier("offset"))
    buffer = (*pieces(cx.read(resource, 128), 32), T.const(0, 32))
    transfer = Transfer(
        "load", Space.BUFFER, address, _SCALAR_LOADS[kind], scalar=True, buffer=buffer
    )
    cx.write(destination, _in_words(cx.fetch(transfer), kind))


def _transfers(prefix: str, addressing: _Addressing) -> dict[str, Handler]:
    rows: dict[str, Handler] = {}
    for kind in LOADS:
        rows[f"{prefix}_load_{kind}"] = partial(_load, addressing, kind, None)
    for kind, size in STORES.items():
        rows[f"{prefix}_store_{kind}"] = partial(_store, addressing, size, 0)

    def half_name(verb: str, kind: str, d16: str) -> str:
        if addressing is _local:
            return f"ds_{verb}_{kind}_{d16}"
        return f"{prefix}_{verb}_{d16}_{kind.replace('u16', 'b16')}"

    for half, d16 in enumerate(("d16", "d16_hi")):
        for kind in ("u8", "i8", "u16"):
            rows[half_name("load", kind, d16)] = partial(_load, addressing, kind, half)
    for kind in ("b8", "b16"):
        rows[half_name("store", kind, "d16_hi")] = partial(_store, addressing, STORES[kind], 16)
    return rows


def _atomics(prefix: str, addressing: _Addressing) -> dict[str, Handler]:
    rows: dict[str, Handler] = {
        f"{prefix}_atomic_{word}_{letter}{width}": partial(_atomic, addressing, kind, width)
        for (word, letter), kind in MEMORY_ATOMICS.items()
        for width in (32, 64)
    }
    rows[f"{prefix}_atomic_csub_u32"] = partial(_atomic, addressing, "usub_sat", 32)
    for element in _PACKED:
        rows[f"{prefix}_atomic_pk_add_{element}"] = partial(
            _atomic, addressing, f"fadd.{element}", 32
        )
    return rows


def _local_rows() -> dict[str, Handler]:
    kinds = _ATOMICS | {(word, "b"): "cmpxchg" for word in ("cmpst", "cmpstore")}
    rows: dict[str, Handler] = {
        f"ds_pk_add_{'rtn_' * returns}{element}": partial(
            _local_atomic, f"fadd.{element}", 32, returns, False
        )
        for element in _PACKED
        for returns in (False, True)
    }
    for width in (32, 64):
        for (word, letter), kind in (kinds | {("storexchg", "b"): "xchg"}).items():
            for returns, infix in ((False, ""), (True, "rtn_")):
                handler = partial(_local_atomic, kind, width, returns, word == "cmpst")
                rows[f"ds_{word}_{infix}{letter}{width}"] = handler
        size = width // 8
        for infix, stride in (("2addr", size), ("2addr_stride64", 64 * size)):
            rows[f"ds_load_{infix}_b{width}"] = partial(_load_two, size, stride)
            rows[f"ds_store_{infix}_b{width}"] = partial(_store_two, size, stride)
    return rows


HANDLERS: dict[str, Handler] = {
    **{f"s_load_{kind}": partial(_scalar_load, kind) for kind in _SCALAR_LOADS},
    **{f"s_buffer_load_{kind}": partial(_scalar_buffer_load, kind) for kind in _SCALAR_LOADS},
    **{
        f"{prefix}_load_lds_{word}": partial(_load_to_lds, addressing, kind)
        for prefix, addressing in (("global", _global), ("scratch", _scratch))
        for word, kind in _OLDER_TYPES.items()
    },
    **{f"global_load_lds_dwordx{n}": partial(_load_to_lds, _global, f"b{32 * n}") for n in (3, 4)},
    **{f"ds_read_b{size}_tr_b{n}": partial(_load_transposed, n) for n, size in TRANSPOSED.items()},
    **_transfers("global", _global),
    **_transfers("flat", _flat),
    **_transfers("scratch", _scratch),
    **_transfers("buffer", _buffer),
    **_transfers("ds", _local),
    **_atomics("global", _global),
    **_atomics("flat", _flat),
    **_atomics("buffer", _buffer),
    **_local_rows(),
}
