"""Guessing what another compiler did to the IR's control flow before it selected."""

from waveproof.specs.gcn.isa.instruction import Constant
from waveproof.specs.ir.builder import OWN_HABITS, Habits
from waveproof.specs.ir.program import Access, Kernel
from waveproof.specs.objects.model import CodeObject
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.verify.search.habits.instructions import uses_of

_DIVISIONS = ("udiv", "urem", "sdiv", "srem")
_SCALES = {0x4F7FFFFE, 0x5F7FFFFC}  # by which LLVM's divisions multiply a reciprocal
_HASHING = ("xor", "mul")


def likely_habits(kernel: Kernel, code: CodeObject) -> list[Habits]:
    """The likeliest first."""
    habits = OWN_HABITS._replace(bypassed=_bypassed(kernel, code))
    loops_over_copy = any(
        isinstance(each, Access) and each.row and number in block.successors
        for number, block in enumerate(kernel.blocks)
        for each in block.statements
    )
    return [habits._replace(wide_copies=True), habits] if loops_over_copy else [habits]


def _bypassed(kernel: Kernel, code: CodeObject) -> frozenset[str]:
    known = KnownBits()
    lines = frozenset(line for term, line in kernel.sources.items() if _may_bypass(term, known))
    if not lines:
        return lines
    uses = uses_of(code, code.kernels[kernel.name])
    operands = (each for use in uses for each in use.instruction.operands)
    constants = {each.bits for each in operands if isinstance(each, Constant)}
    return lines if constants >= _SCALES else frozenset()


def _may_bypass(term: Term, known: KnownBits) -> bool:
    """LLVM does not if both operands are words, or if one is known or likely to be long."""
    division = term.args[1] if term.op == "unless_poison" else term
    if division.op not in _DIVISIONS or division.width != 64 or division.args[1].op == "const":
        return False
    fits = known.fits_signed if division.op[0] == "s" else known.fits
    if all(fits(each, 32) for each in division.args):
        return False
    return not any(known.of(each)[1] >> 32 or _is_hashed(each, known) for each in division.args)


def _is_hashed(term: Term, known: KnownBits) -> bool:
    if term.op not in _HASHING or known.fits(term, 32):
        return False
    factor = term.args[1]
    return term.op == "xor" or (factor.op == "const" and not known.fits_signed(factor, 32))
