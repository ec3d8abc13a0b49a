"""The loop in which LLVM folds a VGPR over the lanes of a mask, from the lowest up.

Each trip takes the lowest lane out of the mask, writes the running total to that lane of another
VGPR, and folds the lane's value in. Such a loop is known by what one trip computes, and is restated
as one step that has no branch.
"""

from functools import reduce
from typing import NamedTuple

from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Register
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.meaning import describe
from waveproof.specs.gcn.timing import footprint
from waveproof.specs.gcn.timing.footprint import Footprint
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Location
from waveproof.verify.check.legality.paths import Paths
from waveproof.verify.check.smt.solver import Undecided, counterexample
from waveproof.verify.check.unaided.idioms.restating import havoc, predecessors, substitute

FOLDS = ("add", "and", "or", "xor", "umin", "umax", "smin", "smax")  # all are associative

_MAX_LENGTH, _BUDGET = 16, 3_000_000
_PICKED = T.var("picked", 32)  # what a trip reads from its lane


class Scan(NamedTuple):
    """A loop that folds a VGPR over the lanes.

    All but `fold` are numbers of registers. `prefix` gets the total of the lower lanes.
    """

    fold: str
    mask: int
    total: int
    value: int
    prefix: int | None


def identity(fold: str, width: int) -> Term:
    sign = 1 << width - 1
    return T.const({"and": -1, "umin": -1, "smin": sign - 1, "smax": sign}.get(fold, 0), width)


def restate(paths: Paths, target: Target) -> dict[int, Scan]:
    """Changes `paths`. A scan is right only if its mask is not empty."""
    before, scans = predecessors(paths), {}
    for end, following in list(paths.successors.items()):
        if len(following) != 2 or not (body := _trip(paths, before, following[0], end)):
            continue
        uses = [paths.code[address] for address in body]
        if (scan := _Trip(target).scan(uses)) is None:
            continue
        written = 0
        for use in uses:
            written |= use.writes
        substitute(paths, body, [havoc(written)], following[1], target)
        scans[body[0]] = scan
    return scans


def _trip(paths: Paths, before: dict[int, list[int]], start: int, end: int) -> list[int]:
    """The straight run from `start` to `end`, if there is a short one."""
    body = [start]
    while body[-1] != end:
        following = paths.successors.get(body[-1], ())
        if len(following) != 1 or len(before[following[0]]) != 1 or len(body) == _MAX_LENGTH:
            return []
        body.append(following[0])
    return body


class _Trip:
    """The state of one trip, over a variable for what each register held before it."""

    flush_f32 = flush_f16_f64 = False

    def __init__(self, target: Target) -> None:
        self.target = target
        self._values: dict[Location, Term] = {}
        self._reads: list[tuple[int, Term]] = []  # of a lane: the VGPR, and the lane
        self._writes: list[tuple[int, Term, Term]] = []  # and here the value in between
        self._masks: list[int] = []

    def read(self, location: Location) -> Term:
        return self._values.get(location) or _initial(location)

    def lane(self) -> Term:
        return T.var("lane", 32)

    def pc(self, address: int) -> Term:
        raise Unsupported("a scan has no use for an address")

    def scan(self, uses: list[Footprint]) -> Scan | None:
        if not any(use.instruction.name == "v_readlane_b32" for use in uses):
            return None
        if uses[-1].instruction.name != "s_cbranch_scc1" or not all(map(self._run, uses[:-1])):
            return None
        if len(self._reads) != 1 or len(self._writes) > 1 or len(self._masks) != 1:
            return None
        (value, lane), mask = self._reads[0], self._masks[0]
        if not self._takes_lowest(mask, lane) or (found := self._total()) is None:
            return None
        fold, total = found
        prefix = None
        for prefix, written, written_lane in self._writes:
            if prefix == value or written is not _initial(total) or written_lane is not lane:
                return None
        return Scan(fold, mask, total.number, value, prefix)

    def _run(self, use: Footprint) -> bool:
        inst = use.instruction
        if Trait.PAUSE in use.traits:
            return True
        try:
            action = describe(inst, self)
        except Unsupported:
            return False
        match action.special, inst.operands:
            case "readlane", (Register(first=word), Register(file="v", first=vgpr), _):
                self._reads.append((vgpr, action.args[1]))
                self._values[Location("s", word)] = _PICKED
            case "writelane", (Register(file="v", first=vgpr), _, _):
                self._writes.append((vgpr, action.args[0], action.args[1]))
            case "", (_, source, *_) if use.kinds & footprint.SALU:
                if inst.name in ("s_ctz_i32_b32", "s_ctz_i32_b64") and isinstance(source, Register):
                    self._masks.append(source.first)
                self._values.update(action.writes)
            case _:
                return False
        return not use.writes & footprint.EXEC_BITS

    def _takes_lowest(self, mask: int, lane: Term) -> bool:
        """Whether a trip reads the mask's lowest lane, clears it, and goes on while any is left."""
        words = [Location("s", mask + n) for n in range(self.target.mask_size)]
        old, new = T.concat(*map(_initial, words)), T.concat(*map(self.read, words))
        rest = T.and_(old, T.add(old, -1))
        claims = (
            T.eq(T.shl(T.const(1, old.width), T.resize(lane, old.width)), T.xor(old, rest)),
            T.eq(new, rest),
            T.eq(self.read(Location("scc", 0)), T.ne(rest, 0)),
        )
        try:
            return counterexample(reduce(T.and_, claims), [T.ne(old, 0)], budget=_BUDGET) is None
        except Undecided:
            return False

    def _total(self) -> tuple[str, Location] | None:
        for place, term in self._values.items():
            for fold in FOLDS if place.kind == "s" else ():
                if term is T.binary(fold, _initial(place), _PICKED):
                    return fold, place
        return None


def _initial(location: Location) -> Term:
    return T.var(f"{location.kind}{location.number}", 32 if location.kind in ("s", "v") else 1)
