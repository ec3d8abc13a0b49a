"""Finds the counters of unrolled loops whose low zero bits would let accesses share an address."""

from collections import Counter

from waveproof.specs.expansions.alignment import ALIGNED_PHIS, claim
from waveproof.specs.ir.program import Access, Kernel, Phi
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import KnownBits

_LINEAR = frozenset({"add", "or", "shl", "mul"})
_REACH = 8


def request_alignment(kernel: Kernel) -> str:
    """The request for the expansion, which is empty if it would not pay."""
    known = KnownBits()
    counters = {
        phi.result: claim(index, position, bits)
        for index, block in enumerate(kernel.blocks)
        for position, phi in enumerate(block.phis)
        if phi.result.width == 32 and 0 < (bits := _low_zeros(phi, known)) < 32
    }
    accesses = (each for each in kernel.statements if isinstance(each, Access)) if counters else ()
    stepped = Counter(root for access in accesses for root in _stepped(access.address))
    claims = [text for root, text in counters.items() if stepped[root] > 1]
    return f"{ALIGNED_PHIS}:{','.join(claims)}" if claims else ""


def _low_zeros(phi: Phi, known: KnownBits) -> int:
    """Of a phi that goes up in constant steps, and else 0."""
    zeros, is_counter = -1, False
    for value in phi.incoming.values():
        base, step = T.split_offset(value)
        if base is phi.result:
            zeros, is_counter = zeros & ~step, True
        elif value.depth > _REACH:
            return 0
        else:
            zeros &= known.of(value)[0]
    return (zeros & ~(zeros + 1)).bit_length() if is_counter else 0


def _stepped(address: Term) -> set[Term]:
    """The roots to which a constant is added, within an index that is then extended."""
    found, work = set(), [(address, False, 0)]
    for term, is_inside, depth in work:
        if (
            is_inside
            and term.op == "add"
            and (term.args[0].op, term.args[1].op) == ("var", "const")
        ):
            found.add(term.args[0])
        elif depth < _REACH and (term.op in _LINEAR or term.op in ("sext", "zext")):
            work += ((arg, is_inside or arg.width < term.width, depth + 1) for arg in term.args)
    return found
