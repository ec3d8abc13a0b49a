"""What instructions mean in a shader, where they reach exports, attributes and real buffers.

Each is an **exchange**: a transfer that sends the words of an effect, as `specs.ir.shader_effects`
lists them, and gets back a record of the same size that starts with the effect's results.
"""

from collections.abc import Sequence
from functools import partial

from waveproof.specs.gcn.abi import pal
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import M0, Register
from waveproof.specs.gcn.meaning import HANDLERS, memory
from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.gcn.meaning.integers import pieces
from waveproof.specs.ir import shader_effects as E
from waveproof.specs.ir.program import Shader, Space
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Location

NOWHERE = T.const(0, 32)  # the address of every exchange
FLOAT_MODIFIERS = ("neg", "abs", "clamp", "omod", "op_sel")

_DEALLOCATE = 3  # a message that frees the VGPRs, on chips with attribute loads


def space_of(effect: str) -> Space:
    """Only a write to a buffer can change global memory."""
    writes = effect.startswith(E.BUFFER) and effect != E.BUFFER + "load"
    return Space.GLOBAL if writes else Space.LOCAL


def record(words: Sequence[Term | int]) -> Term:
    return T.concat(*(T.const(w, 32) if isinstance(w, int) else T.zext(w, 32) for w in words))


def exchange(cx: Context, effect: str, *words: Term | int, result: int = 0) -> Term:
    """The first `result` bits of the answer."""
    transfer = Transfer(effect, space_of(effect), NOWHERE, 4 * len(words), record(words))
    if result:
        return T.extract(cx.fetch(transfer), 0, result)
    cx.action.transfers.append(transfer)
    return T.FALSE


def _bits(cx: Context, names: dict[str, int]) -> int:
    return sum(bit for name, bit in names.items() if cx.modifier(name))


def _export(cx: Context) -> None:
    cx.refuse("row_en")
    sources = cx.inst.operands[1:]
    channels = sum(1 << n for n, source in enumerate(sources) if source is not None)
    data = (0 if source is None else cx.read(source) for source in sources)
    exchange(cx, E.EXPORT, cx.immediate(0), channels, _bits(cx, E.EXPORT_FLAGS), *data)


def _buffer(cx: Context, operation: str, size: int, data: list[Term], result: int) -> Term:
    cx.refuse("idxen", "lds", "tfe")
    _, vector, resource, scalar_offset = cx.inst.operands
    offset = T.add(cx.read(vector) if cx.modifier("offen") else NOWHERE, cx.modifier("offset"))
    cache = _bits(cx, E.CACHE_BITS)
    if operation not in ("load", "store"):
        cache &= ~E.GLC  # there it asks for the result
    place = (*pieces(cx.read(resource, 128), 32), offset, cx.read(scalar_offset))
    return exchange(cx, E.BUFFER + operation, size, cache, *place, *data, result=result)


def _load(size: int, is_signed: bool, cx: Context) -> None:
    value = _buffer(cx, "load", size, [], 8 * size)
    cx.write(cx.inst.operands[0], T.resize(value, max(32, 8 * size), is_signed))


def _store(size: int, cx: Context) -> None:
    data = T.extract(cx.read(cx.inst.operands[0], max(32, 8 * size)), 0, 8 * size)
    _buffer(cx, "store", size, pieces(data, min(32, 8 * size)), 0)


def _atomic(operation: str, width: int, cx: Context) -> None:
    both = cx.inst.operands[0]
    data = pieces(cx.read(both, 2 * width if operation == "cmpxchg" else width), 32)
    old = _buffer(cx, operation, width // 8, data, width * cx.modifier("glc"))
    if cx.modifier("glc"):
        cx.write(both, old)


def interpolate(cx: Context, effect: str, attribute: int, *words: Term | int) -> None:
    cx.refuse(*FLOAT_MODIFIERS)
    m0 = cx.read(Register("s", M0))
    cx.write(cx.inst.operands[0], exchange(cx, effect, attribute, m0, *words, result=32))


def _from_memory(effect: str, cx: Context) -> None:
    destination, source, _ = cx.inst.operands
    own = cx.immediate(1) if effect == E.INTERP_MOV else cx.read(source)
    addend = [cx.read(destination)] if effect == E.INTERP_P2 else []
    interpolate(cx, effect, cx.immediate(2), own, *addend)


def _load_parameters(cx: Context) -> None:
    """The first three lanes of a quad get P0, P10 and P20."""
    which = T.and_(T.lshr(T.const(0b11_01_00_10, 32), T.shl(T.and_(cx.state.lane(), 3), 1)), 3)
    interpolate(cx, E.INTERP_MOV, cx.immediate(1), which)


def in_quad(lane: int, vgpr: int) -> Location:
    """What a VGPR holds in one lane of this lane's quad, whether that is active or not."""
    return Location(f"quad{lane}.", vgpr)


def _from_registers(is_second: bool, cx: Context) -> None:
    cx.refuse(*FLOAT_MODIFIERS)
    destination, parameters, coordinate, last = cx.inst.operands
    factor = cx.state.read(in_quad(1 + is_second, cx.register(parameters).first))
    addend = cx.read(last) if is_second else cx.state.read(in_quad(0, cx.register(last).first))
    cx.write(destination, cx.float("fma", factor, cx.read(coordinate), addend))


def _message(cx: Context) -> None:
    if cx.state.target.has(Feature.ATTRIBUTE_LOADS) and cx.immediate(0) == _DEALLOCATE:
        raise cx.unsupported("the message that frees the VGPRs")
    exchange(cx, E.MESSAGE, cx.immediate(0), cx.read(Register("s", M0)))


def returned(shader: Shader, cx: Context) -> None:
    """What the code that follows a shader reads."""
    places = zip(pal.result_registers(shader), shader.results, strict=True)
    exchange(cx, E.RETURN, *(T.extract(cx.state.read(at), 0, width) for at, (_, width) in places))


SHADER_HANDLERS: dict[str, Handler] = {
    **HANDLERS,
    "exp": _export,
    "s_sendmsg": _message,
    "v_interp_p1_f32": partial(_from_memory, E.INTERP_P1),
    "v_interp_mov_f32": partial(_from_memory, E.INTERP_MOV),
    # The name is that of two instructions, which no chip has both of.
    "v_interp_p2_f32": lambda cx: (
        _from_registers(True, cx) if len(cx.inst.operands) == 4 else _from_memory(E.INTERP_P2, cx)
    ),
    "v_interp_p10_f32": partial(_from_registers, False),
    "lds_param_load": _load_parameters,
    **{f"buffer_load_{k}": partial(_load, n, k[0] == "i") for k, n in memory.LOADS.items()},
    **{f"buffer_store_{kind}": partial(_store, size) for kind, size in memory.STORES.items()},
    **{
        f"buffer_atomic_{word}_{letter}{width}": partial(_atomic, operation, width)
        for (word, letter), operation in memory.MEMORY_ATOMICS.items()
        for width in (32, 64)
        if letter != "f"
    },
}
