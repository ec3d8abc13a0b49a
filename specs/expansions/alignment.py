"""States the low zero bits of phis in their terms, where rules and proofs can see them."""

from copy import copy
from dataclasses import replace
from functools import partial

from waveproof.specs.ir.cfg import substitute_statement
from waveproof.specs.ir.program import Kernel, Phi
from waveproof.specs.terms import build as T
from waveproof.specs.terms.known_bits import KnownBits

ALIGNED_PHIS = "aligned-phis"


def claim(block: int, position: int, bits: int) -> str:
    """That so many low bits of a block's phi are zero."""
    return f"{block}.{position}.{bits}"


def align_phis(kernel: Kernel, claims: set[str]) -> Kernel:
    """Each use of such a phi masks it. Unless all the claims hold, nothing changes.

    They hold by induction if, with every use masked, each incoming value has those zeros. Then no
    mask changes a value.
    """
    masks = {
        phi: (1 << bits) - 1
        for index, block in enumerate(kernel.blocks)
        for position, phi in enumerate(block.phis)
        for bits in range(1, min(phi.result.width, 32))
        if claim(index, position, bits) in claims
    }
    new = partial(T.substitute, memo={p.result: T.and_(p.result, ~m) for p, m in masks.items()})
    known = KnownBits()
    for phi, mask in masks.items():
        if any(known.of(new(value))[0] & mask != mask for value in phi.incoming.values()):
            return kernel
    blocks = []
    for block in kernel.blocks:
        phis = [
            Phi(p.result, {s: new(value) for s, value in p.incoming.items()}) for p in block.phis
        ]
        statements = list(map(copy, block.statements))
        for statement in statements:
            substitute_statement(statement, new)
        condition = block.condition and new(block.condition)
        blocks.append(replace(block, phis=phis, statements=statements, condition=condition))
    homes = {new(term): home for term, home in kernel.homes.items()}
    sources = {new(term): line for term, line in kernel.sources.items()}
    return replace(kernel, blocks=blocks, homes=homes, sources=sources)
