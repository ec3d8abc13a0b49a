"""LLVM's multipliers for division by a constant. The solver shows that each one serves."""

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import signed
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.words import umulh


def by_multiplier(term: Term, known: KnownBits) -> Term | None:
    """Only of 64 bits, since shorter forms are compared as they stand."""
    if term.op not in ("udiv", "sdiv") or term.width != 64 or term.args[1].op != "const":
        return None
    x, divisor = term.args[0], term.args[1].value
    divisor = signed(divisor, 64) if term.op == "sdiv" else divisor
    if abs(divisor).bit_count() < 2:
        return None
    if term.op == "sdiv":
        return _signed(x, divisor)
    return _unsigned(x, divisor, next(n for n in range(1, 65) if known.fits(x, n)))


def _multiplier(divisor: int, largest: int) -> tuple[int, int]:
    """The first that is right for the worst dividend up to `largest`, and its shift."""
    worst = largest - (largest + 1) % divisor
    shift = next(n for n in range(65) if worst * (-(1 << 64 + n) % divisor) < 1 << 64 + n)
    return -(-(1 << 64 + shift) // divisor), shift


def _unsigned(x: Term, divisor: int, length: int) -> Term:
    length = max(length, divisor.bit_length())
    factor, shift = _multiplier(divisor, (1 << length) - 1)
    part = umulh(x, T.const(factor, 64))
    if not factor >> 64:
        return T.lshr(part, shift)
    if zeros := (divisor & -divisor).bit_length() - 1:
        return _unsigned(T.lshr(x, zeros), divisor >> zeros, length - zeros)
    return T.lshr(T.add(T.lshr(T.sub(x, part), 1), part), shift - 1)


def _signed(x: Term, divisor: int) -> Term:
    factor, shift = _multiplier(abs(divisor), (1 << 63) - (divisor > 0))
    part = T.binary("smulh", x, T.const(factor if divisor > 0 else -factor, 64))
    if factor >> 63:
        part = T.add(part, x) if divisor > 0 else T.sub(part, x)
    return T.add(T.ashr(part, shift), T.lshr(part, 63))
