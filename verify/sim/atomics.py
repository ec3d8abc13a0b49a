"""What each read-modify-write leaves in memory, on Python integers."""

from collections.abc import Callable, Iterable

from waveproof.specs.errors import Unsupported
from waveproof.specs.terms import build as T
from waveproof.specs.terms.evaluate import Program
from waveproof.specs.terms.folding import BINARY, ones
from waveproof.specs.terms.operations import FLUSH

_Update = Callable[[int, int, int], int]  # of the old value, the operand and the width

_INTEGER: dict[str, _Update] = {
    **{name: BINARY[name] for name in ("add", "sub", "and", "or", "xor", "umin", "umax")},
    "min": BINARY["smin"],
    "max": BINARY["smax"],
    "xchg": lambda old, new, w: new,
    "cmpxchg": lambda old, new, w: new,
    "nand": lambda old, a, w: ~(old & a),
    "uinc_wrap": lambda old, limit, w: 0 if old >= limit else old + 1,
    "udec_wrap": lambda old, limit, w: limit if old == 0 or old > limit else old - 1,
    "usub_cond": lambda old, a, w: old - a if old >= a else old,
    "usub_sat": lambda old, a, w: max(old - a, 0),
}


def _float_update(kind: str, width: int, flush: bool) -> _Update:
    op = {"fsub": "fadd", "fminimum": "fmin", "fmaximum": "fmax"}.get(kind, kind)
    if op not in ("fadd", "fmin", "fmax") or width not in (16, 32, 64):
        raise Unsupported(f"an atomic {kind} of {width} bits is not modelled")
    old, operand, mode = T.var("old", width), T.var("operand", width), FLUSH * flush
    new = T.floating(op, old, T.fneg(operand) if kind == "fsub" else operand, mode=mode)
    if kind.endswith("imum"):
        either = T.or_(*(T.floating("fclass", x, T.const(3, 32)) for x in (old, operand)))
        new = T.ite(either, T.floating("fadd", old, operand), new)
    program = Program([new])
    return lambda a, b, _: int(program({old: a, operand: b})[0][0])


def apply_atomic(
    kind: str, size: int, flush: bool, content: memoryview, operands: Iterable[tuple[int, int, int]]
) -> list[int]:
    """Apply it to each offset, operand and expected value in turn. Return what it found."""
    width = 8 * size
    update = _INTEGER.get(kind) or _float_update(kind, width, flush)
    found = []
    for offset, operand, expected in operands:
        old = int.from_bytes(content[offset : offset + size], "little")
        if kind != "cmpxchg" or old == expected:
            new = update(old, operand, width) & ones(width)
            content[offset : offset + size] = new.to_bytes(size, "little")
        found.append(old)
    return found
