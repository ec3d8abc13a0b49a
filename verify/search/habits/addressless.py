"""Guessing which statement an access carries out, where the address does not tell."""

from collections.abc import Callable, Mapping

from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.ir.program import Access, Atomic, Statement, Store
from waveproof.specs.ir.shader_effects import is_effect_name
from waveproof.specs.terms import build as T
from waveproof.specs.witness import Covers
from waveproof.verify.check.refinement.memory import can_reach, kind_of
from waveproof.verify.check.refinement.source import Route
from waveproof.verify.check.unaided.algebra.samples import Samples


def by_data(
    route: Route,
    transfer: Transfer,
    done: Mapping[Statement, set[int]],
    samples: Samples,
    by_address: Callable[[], list[Covers]],
) -> list[Covers]:
    """All effects have one address, and an access to `undef` has any."""
    is_effect = is_effect_name(transfer.kind)
    if not is_effect and (covers := by_address()):
        return covers
    votes: dict[Covers, float] = {}
    for each in route.statements:
        if not isinstance(each, Access) or not (is_effect or each.is_anywhere):
            continue
        if kind_of(each) == transfer.kind and can_reach(transfer, each):
            for shift in range(0, each.size - transfer.size + 1, min(transfer.size, 4)):
                if shift not in done.get(each, ()):
                    likeness = _likeness(route, transfer, each, shift, samples)
                    votes[Covers(each.number, shift)] = likeness
    return [max(votes, key=votes.__getitem__)] if votes else []


def _likeness(
    route: Route, transfer: Transfer, access: Access, shift: int, samples: Samples
) -> float:
    """The share of samples on which the data agree, word by word."""
    if transfer.data is None or not isinstance(access, Store | Atomic):
        return 0
    width = min(transfer.data.width, 32)
    pairs = (
        (T.extract(transfer.data, low, width), T.extract(access.value, 8 * shift + low, width))
        for low in range(0, transfer.data.width, width)
    )
    return sum((samples.of(a) == samples.of(route.value(b))).mean() for a, b in pairs)
