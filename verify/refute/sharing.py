"""What follows when the accesses of one run meet: a race, an open order, or a broken promise."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from waveproof.specs.errors import Error
from waveproof.specs.ir.program import Access, Atomic, Load, Space
from waveproof.specs.terms.evaluate import Lanes
from waveproof.verify.check.refinement.layout import region
from waveproof.verify.sim.memory import LOCAL_APERTURE, PRIVATE_APERTURE

# Atomics of one row leave the same value in any order.
_COMMUTING = {"add": 0, "sub": 0, "and": 1, "or": 2, "xor": 3, "min": 4, "max": 5}
_COMMUTING |= {"umin": 6, "umax": 7}
_LOAD, _STORE, _OTHER = range(3)
_GROUP_SHIFT = np.uint64(20)  # more than any group's LDS


class Open(Error):
    """The IR allows more than one outcome on these inputs. Some `lanes` may be to blame."""

    def __init__(self, reason: str, lanes: Lanes | None = None) -> None:
        super().__init__(reason)
        self.lanes = lanes


class Touch(NamedTuple):
    access: Access
    lanes: Lanes
    addresses: Lanes

    def only(self, chosen: Lanes) -> "Touch":
        return Touch(self.access, self.lanes[chosen], self.addresses[chosen])


def bytes_of(touch: Touch) -> Lanes:
    """A row of addresses for each lane."""
    return touch.addresses[:, None] + np.arange(touch.access.size, dtype=np.uint64)


def _placed(touch: Touch, group_of_lane: Lanes) -> Touch:
    """With addresses that are equal just where the bytes are."""
    access, lanes, addresses = touch
    if access.space == Space.LOCAL:
        addresses = addresses | np.uint64(LOCAL_APERTURE << 32)
    if access.space in (Space.LOCAL, Space.FLAT, Space.PRIVATE):
        window = addresses >> np.uint64(32)
        is_private = (window == PRIVATE_APERTURE) | (access.space == Space.PRIVATE)
        owner = np.where(is_private, lanes, group_of_lane[lanes] * (window == LOCAL_APERTURE))
        addresses = addresses + (owner.astype(np.uint64) << _GROUP_SHIFT)
        addresses = np.where(is_private, addresses | np.uint64(PRIVATE_APERTURE << 32), addresses)
    return Touch(access, lanes, addresses)


def _kind(access: Access) -> int:
    if not isinstance(access, Atomic):
        return _LOAD if isinstance(access, Load) else _STORE
    if access.operation not in _COMMUTING:
        return _OTHER
    return _OTHER + access.size * len(_COMMUTING) + _COMMUTING[access.operation]


def unordered(touches: Sequence[Touch], owner_of_lane: Lanes, group_of_lane: Lanes) -> list[Touch]:
    """The writes that meet those of another owner, if nothing else does. Otherwise raises `Open`.

    Stores alone leave one of their values. Atomics that commute leave one value, and give any.
    """
    if all(isinstance(touch.access, Load) for touch in touches):
        return []
    placed = [_placed(touch, group_of_lane) for touch in touches]
    spread = int(np.bitwise_or.reduce(np.concatenate([each.addresses for each in placed])))
    for size in {touch.access.size for touch in touches}:
        spread |= size
    cell = spread & -spread
    rows = [
        each.addresses[:, None] + np.arange(0, each.access.size, cell, dtype=np.uint64)
        for each in placed
    ]
    cells = np.concatenate([row.ravel() for row in rows])
    order = np.argsort(cells)
    owners = [owner_of_lane[t.lanes].repeat(t.access.size // cell) for t in touches]
    kinds = np.repeat([_kind(touch.access) for touch in touches], [row.size for row in rows])
    starts = np.flatnonzero(np.r_[True, np.diff(cells[order]) != 0])
    (first, last), (least, most) = (
        (np.minimum.reduceat(column, starts), np.maximum.reduceat(column, starts))
        for column in (np.concatenate(owners)[order], kinds[order])
    )
    meet = (first != last) & (most != _LOAD)
    if not meet.any():
        return []
    if (meet & ((least != most) | (most == _OTHER))).any():
        raise Open("two work-items race")
    is_met = np.empty(len(cells), bool)
    is_met[order] = meet.repeat(np.diff(starts, append=len(cells)))
    parts = np.split(is_met, np.cumsum([row.size for row in rows[:-1]]))
    return [
        touch.only(part.reshape(row.shape).max(axis=1))
        for touch, row, part in zip(touches, rows, parts, strict=True)
        if part.any()
    ]


def check_aliasing(touches: Sequence[Touch], group_of_lane: Lanes) -> None:
    """Raises `Open` if an access meets a write that the IR says it does not meet."""
    by_access: dict[Access, list[Touch]] = {}
    for touch in touches:
        by_access.setdefault(touch.access, []).append(touch)
    first_seen = {access: number for number, access in enumerate(by_access)}
    writes = [access for access in by_access if not isinstance(access, Load)]

    @cache
    def reached(access: Access) -> set[int]:
        rows = (bytes_of(_placed(touch, group_of_lane)) for touch in by_access[access])
        return set(np.concatenate(list(rows), axis=None).tolist())

    for write in writes:
        for other in by_access:
            is_apart = _are_promised_apart(write, other, first_seen[write] < first_seen[other])
            if is_apart and not reached(write).isdisjoint(reached(other)):
                raise Open("two accesses meet, against a promise of the IR")


def _are_promised_apart(write: Access, other: Access, write_is_first: bool) -> bool:
    spaces = {region(write.space), region(other.space)}
    if len(spaces) == 2 and Space.FLAT not in spaces:
        return False
    if isinstance(other, Load) and (other.invariant or (other.unclobbered and write_is_first)):
        return True
    if isinstance(other, Load) and other.source == write.source and "@llvm.memcpy" in write.source:
        return True  # its two ranges may not overlap
    if write.padding and (write.padding, write.size) != (other.padding, other.size):
        return True
    classes = {write.alias_class, other.alias_class}
    return len(classes) == 2 and "" not in classes
