"""What each read-modify-write leaves in memory, on Python integers."""

from collections.abc import Callable, Iterable
from functools import cache

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import bfloat
from waveproof.specs.terms import build as T
from waveproof.specs.terms.evaluate import Program
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.folding import BINARY, ones
from waveproof.specs.terms.operations import FLUSH

_Update = Callable[[int, int, int], int]  # of the old value, the operand and the width

_INTEGER: dict[str, _Update] = {
    **{name: BINARY[name] for name in ("add", "sub", "and", "or", "xor", "umin", "umax")},
    "min": BINARY["smin"],
    "max": BINARY["smax"],
    "xchg": lambda old, new, w: new,
    "rsub": lambda old, a, w: a - old,
    "condxchg": lambda old, a, w: sum(_marked_word(old >> n, a >> n) << n for n in (0, 32)),
    "nand": lambda old, a, w: ~(old & a),
    "uinc_wrap": lambda old, limit, w: 0 if old >= limit else old + 1,
    "udec_wrap": lambda old, limit, w: limit if old == 0 or old > limit else old - 1,
    "usub_cond": lambda old, a, w: old - a if old >= a else old,
    "usub_sat": lambda old, a, w: max(old - a, 0),
}

# These take a second operand after the first.
_WITH_TWO: dict[str, Callable[[int, int, int, int], int]] = {
    "cmpxchg": lambda old, new, expected, w: new if old == expected else old,
    "fcmpxchg": lambda old, new, expected, w: new if _are_equal(old, expected, w) else old,
    "mskor": lambda old, cleared, added, w: old & ~cleared | added,
    "wrap": lambda old, down, up, w: old - down if old >= down else old + up,
}


def _marked_word(old: int, new: int) -> int:
    """A word is stored, without its top bit, only if it has that bit."""
    return new & ones(31) if new >> 31 & 1 else old & ones(32)


def _are_equal(a: int, b: int, width: int) -> bool:
    """As floats."""
    magnitude = (a | b) & ones(width - 1)
    return magnitude == 0 or (a == b and magnitude <= FORMATS[width].infinity)


def _on_elements(kind: str, element: str) -> _Update:
    bits = int(element[-2:])
    update = _float_update(kind, bits, False, is_bfloat=element == "bf16")
    return lambda a, b, width: sum(
        update(a >> low & ones(bits), b >> low & ones(bits), bits) << low
        for low in range(0, width, bits)
    )


@cache
def _float_update(kind: str, width: int, flush: bool, is_bfloat: bool = False) -> _Update:
    if "." in kind:
        return _on_elements(*kind.split("."))
    op = {"fsub": "fadd", "fminimum": "fmin", "fmaximum": "fmax"}.get(kind, kind)
    if op not in ("fadd", "fmin", "fmax") or width not in (16, 32, 64):
        raise Unsupported(f"an atomic {kind} of {width} bits is not modelled")
    given, mode = (T.var("old", width), T.var("operand", width)), FLUSH * flush
    old, operand = map(bfloat.widen, given) if is_bfloat else given
    new = T.floating(op, old, T.fneg(operand) if kind == "fsub" else operand, mode=mode)
    if kind.endswith("imum"):
        either = T.or_(*(T.floating("fclass", x, T.const(3, 32)) for x in (old, operand)))
        new = T.ite(either, T.floating("fadd", old, operand), new)
    program = Program([bfloat.narrow(new) if is_bfloat else new])
    return lambda a, b, _: int(program({given[0]: a, given[1]: b})[0][0])


def apply_atomic(
    kind: str, size: int, flush: bool, content: memoryview, operands: Iterable[tuple[int, int, int]]
) -> list[int]:
    """Apply it to each offset, operand and second operand in turn. Return what it found."""
    width = 8 * size
    update = None if kind in _WITH_TWO else _INTEGER.get(kind) or _float_update(kind, width, flush)
    found = []
    for offset, operand, second in operands:
        old = int.from_bytes(content[offset : offset + size], "little")
        new = (
            update(old, operand, width) if update else _WITH_TWO[kind](old, operand, second, width)
        )
        content[offset : offset + size] = (new & ones(width)).to_bytes(size, "little")
        found.append(old)
    return found
