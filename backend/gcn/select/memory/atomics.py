"""Which instruction carries out an atomic, if any does."""

from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.atomics import float_atomic_fails, flushes_unasked
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.ir.program import Atomic, Kernel, Space

# The name in memory instructions, the name in LDS instructions, and the type without its width.
_ATOMICS = {
    "xchg": ("swap", "storexchg", "b"),
    "add": ("add", "add", "u"),
    "sub": ("sub", "sub", "u"),
    "and": ("and", "and", "b"),
    "or": ("or", "or", "b"),
    "xor": ("xor", "xor", "b"),
    "min": ("min", "min", "i"),
    "max": ("max", "max", "i"),
    "umin": ("min", "min", "u"),
    "umax": ("max", "max", "u"),
    "uinc_wrap": ("inc", "inc", "u"),
    "udec_wrap": ("dec", "dec", "u"),
    "cmpxchg": ("cmpswap", "cmpstore", "b"),
    "fadd": ("add", "add", "f"),
    "fmin": ("min", "min", "f"),
    "fmax": ("max", "max", "f"),
}
_PACKED = {"fadd.f16": "f16", "fadd.bf16": "bf16"}


def atomic_suffix(operation: str, bits: int) -> str:
    """How the name of an atomic instruction ends, outside LDS."""
    name, _, letter = _ATOMICS[operation]
    return f"{name}_{letter}{bits}"


def atomic_name(atomic: Atomic, returns: bool) -> str:
    """Some chip may have an instruction of this name. Where none has, it is empty."""
    if atomic.operation in _PACKED and atomic.size == 4:
        word, lds_word, type = "pk_add", "pk_add", _PACKED[atomic.operation]
    elif atomic.operation in _ATOMICS and atomic.size >= 4:
        word, lds_word, letter = _ATOMICS[atomic.operation]
        type = f"{letter}{8 * atomic.size}"
    else:
        return ""
    if atomic.space == Space.LOCAL:
        return f"ds_{lds_word}_{'rtn_' * returns}{type}"
    return f"{atomic.space.name.lower()}_atomic_{word}_{type}"


def needs_loop(kernel: Kernel, target: Target, atomic: Atomic) -> bool:
    """Of an atomic that some chip lacks."""
    exists = atomic.operation.startswith("f") and opcodes.lookup(atomic_name(atomic, True), target)
    is_unfit = float_atomic_fails(kernel, atomic, target) or flushes_unasked(kernel, atomic, target)
    return not exists or is_unfit
