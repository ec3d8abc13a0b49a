"""The intrinsics of shaders, read as the statements of `specs.ir.shader_effects`."""

import re
from collections.abc import Callable
from functools import partial

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import shader_effects as E
from waveproof.specs.ir.intrinsics import BUFFER_ATOMICS
from waveproof.specs.ir.program import Intrinsic
from waveproof.specs.llvm.lower.frame import Frame
from waveproof.specs.llvm.lower.memory import BUFFER_SIZES
from waveproof.specs.llvm.lower.passing.words import split_words
from waveproof.specs.llvm.lower.values import pack, unpack
from waveproof.specs.llvm.syntax import Instruction, Operand
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

# What `lds.param.load` gives: another parameter in each lane of a quad.
QUAD_PARAMETER = T.var("quad.parameter", 32)

_PARAMETER_LOAD = "@llvm.amdgcn.lds.param.load"
_VOLATILE, _MAY_BE_SWIZZLED = 1 << 31, 8
_ATTRIBUTES = 33
_ATOMICS = {word: each for word, each in BUFFER_ATOMICS.items() if not each.startswith("f")}
_REFUSED = {
    r"(soft|strict\.)?w[qw]m|live\.mask|ps\.live|set\.inactive": "whole-quad and whole-wave mode",
    r"kill": "killing lanes",
    r"init\.(exec|whole)": "setting exec",
    r"(raw|struct)\.(ptr\.)?(tbuffer|buffer\.\w+\.format)": "a formatted buffer access",
    r"raw\.(ptr\.)?buffer\.atomic\.f": "a float atomic",
    r".*\.lds$": "a load into LDS",
    r"struct\.": "a structured buffer access",
    r"work(item|group)\.id|(kernarg\.segment|implicitarg|dispatch|queue)\.(ptr|id)": (
        "a kernel's input, in place of an argument"
    ),
}


def _word(value: int) -> Term:
    return T.const(value, 32)


def _bits(frame: Frame, operand: Operand) -> Term:
    return pack(frame.value(operand), operand.type)


def _constant(frame: Frame, operand: Operand, limit: int, role: str) -> int:
    (term,) = frame.value(operand)
    if term.op != "const" or term.value >= limit:
        raise Unsupported(f"the {role} must be a constant below {limit}")
    return term.value


def _emit(frame: Frame, name: str, args: list[Term], result_bytes: int = 0) -> list[Term]:
    widths = (min(32, 8 * (result_bytes - at)) for at in range(0, result_bytes, 4))
    results = [frame.builder.root(width) for width in widths]
    frame.builder.emit(Intrinsic(number=0, name=name, args=tuple(args), results=tuple(results)))
    return results


def _define(frame: Frame, call: Instruction, words: list[Term]) -> None:
    frame.values[call.result] = unpack(T.concat(*words), call.type)


def _export(frame: Frame, call: Instruction) -> None:
    target = _constant(frame, call.operands[0], 64, "target")
    channels = _constant(frame, call.operands[1], 16, "channel mask")
    sources = [_bits(frame, operand) for operand in call.operands[2:-2]]
    if any(source.width != 32 for source in sources):
        raise Unsupported("an export takes values of 32 bits")
    done, valid = (_constant(frame, operand, 2, "flag") for operand in call.operands[-2:])
    flags = done * E.DONE | valid * E.VALID_MASK
    if len(sources) == 2:
        if channels not in (0, 3, 12, 15):
            raise Unsupported("a compressed export enables its channels in pairs")
        sources, flags = [source for source in sources for _ in range(2)], flags | E.COMPRESSED
    data = [source if channels >> n & 1 else _word(0) for n, source in enumerate(sources)]
    _emit(frame, E.EXPORT, [_word(target), _word(channels), _word(flags), *data])


def _cache_bits(frame: Frame, operand: Operand) -> int:
    bits = _constant(frame, operand, 1 << 32, "cache policy")
    if bits & _VOLATILE:
        raise Unsupported("a volatile buffer access is not supported")
    if bits & ~(E.GLC | E.SLC | E.DLC | _MAY_BE_SWIZZLED):
        raise Unsupported(f"the cache policy {bits:#x} is not supported")
    return bits & ~_MAY_BE_SWIZZLED  # it only forbids merging accesses, and none are merged


def _buffer(operation: str, frame: Frame, call: Instruction) -> None:
    *data, resource, offset, scalar_offset, policy = call.operands
    type = data[0].type if data else call.type
    if type.kind == "struct" or type.store_size not in BUFFER_SIZES:
        raise Unsupported("a buffer access moves 1, 2, 4, 8, 12 or 16 bytes")
    cache = _cache_bits(frame, policy)
    if operation not in ("load", "store"):
        if type.store_size not in (4, 8):
            raise Unsupported("a buffer atomic has 32 or 64 bits")
        cache &= E.SLC
    rest = (resource, offset, scalar_offset, *data)
    args = [_word(type.store_size), _word(cache)]
    args += (word for operand in rest for word in split_words(_bits(frame, operand)))
    if operation == "store":
        _emit(frame, E.BUFFER + operation, args)
    else:
        _define(frame, call, _emit(frame, E.BUFFER + operation, args, type.store_size))


def _constant_buffer(frame: Frame, call: Instruction) -> None:
    """The vector unit does these loads too, which serves any offset."""
    resource, offset, policy = call.operands
    size, words = call.type.store_size, list[Term]()
    if size % 4:
        raise Unsupported("a scalar buffer load moves whole words")
    cache, start = _word(_cache_bits(frame, policy)), T.and_(_bits(frame, offset), -4)
    for at in range(0, size, 16):
        count = min(16, size - at)
        args = [_word(count), cache, *frame.value(resource), T.add(start, at), _word(0)]
        words += _emit(frame, E.BUFFER + "load", args, count)
    _define(frame, call, words)


def _attribute(frame: Frame, operands: list[Operand]) -> list[Term]:
    """From a channel, an attribute's index and m0."""
    channel, index, m0 = operands
    number = 4 * _constant(frame, index, _ATTRIBUTES, "attribute")
    return [_word(number + _constant(frame, channel, 4, "channel")), _bits(frame, m0)]


def _interpolate(name: str, frame: Frame, call: Instruction) -> None:
    own = call.operands[:-3]
    if name == E.INTERP_MOV:
        _constant(frame, own[0], 3, "parameter")
    args = _attribute(frame, call.operands[-3:]) + [_bits(frame, each) for each in own[::-1]]
    _define(frame, call, _emit(frame, name, args, 4))


def _load_parameter(frame: Frame, call: Instruction) -> None:
    frame.values[call.result] = (QUAD_PARAMETER,)


def _interpolate_loaded(name: str, frame: Frame, call: Instruction) -> None:
    """Together with the load of its parameters, this is the older intrinsic."""
    parameter, coordinate, last = call.operands
    load = frame.definitions.get(parameter.text)
    is_one = name == E.INTERP_P2 or last.text == parameter.text
    if load is None or load.word != _PARAMETER_LOAD or not is_one:
        raise Unsupported(f"the parameters must come straight from one {_PARAMETER_LOAD[1:]}")
    args = [*_attribute(frame, load.operands), _bits(frame, coordinate)]
    args += [_bits(frame, last)] if name == E.INTERP_P2 else []
    _define(frame, call, _emit(frame, name, args, 4))


def _message(frame: Frame, call: Instruction) -> None:
    code = _constant(frame, call.operands[0], 1 << 16, "message")
    _emit(frame, E.MESSAGE, [_word(code), _bits(frame, call.operands[1])])


_CALLS: dict[str, Callable[[Frame, Instruction], None]] = {
    "exp": _export,
    "exp.compr": _export,
    "s.buffer.load": _constant_buffer,
    "s.sendmsg": _message,
    **{name: partial(_interpolate, name) for name in (E.INTERP_P1, E.INTERP_P2, E.INTERP_MOV)},
    "lds.param.load": _load_parameter,
    "interp.inreg.p10": partial(_interpolate_loaded, E.INTERP_P1),
    "interp.inreg.p2": partial(_interpolate_loaded, E.INTERP_P2),
    **{
        f"{family}.{word}": partial(_buffer, operation)
        for family in ("raw.buffer", "raw.ptr.buffer")
        for word, operation in (
            ("load", "load"),
            ("store", "store"),
            *((f"atomic.{word}", operation) for word, operation in _ATOMICS.items()),
        )
    },
}


def read_call(frame: Frame, call: Instruction, name: str) -> bool:
    """Whether `name` is an intrinsic that only shaders have, and has now been read."""
    if not name.startswith("amdgcn."):
        return False
    if name.startswith("amdgcn.interp"):
        name = call.word.removeprefix("@llvm.")  # its `.p1` is no pointer type
    short = name.removeprefix("amdgcn.")
    for pattern, what in _REFUSED.items():
        if re.match(pattern, short):
            raise Unsupported(f"llvm.{name} is not supported in a shader: it is {what}")
    if short in _CALLS:
        _CALLS[short](frame, call)
    return short in _CALLS
