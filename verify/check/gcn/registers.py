"""What registers hold, as one lane sees them.

A scalar **cell** is an SGPR, one lane of a VGPR, or a hardware register. It has up to three views:
its word; `low`, the lane's bit if the cell is the first word of a lane mask; and `high`, the same
for the second word in wave64. A write drops the views that it does not give. What has no entry is
junk, and a fresh variable at each read.
"""

from __future__ import annotations

from copy import copy

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import EXEC, PRIVATE_BASE, SHARED_BASE
from waveproof.specs.ir import inputs
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones
from waveproof.specs.witness import Holds, Location
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.roots import Roots

FIRST_HARDWARE_CELL, FIRST_LANE_CELL = 512, 1024
SCC_VIEW = Location("scc", 0)
EXEC_MASK = Location("mask", EXEC)
VIEWS = ("s", "low", "high")

Scalars = dict[Location, Term]

_LANE = T.zext(inputs.LANE_ID, 32)
_IN_LOW_HALF = T.ult(_LANE, 32)
_APERTURES = {SHARED_BASE: inputs.LOCAL_APERTURE, PRIVATE_BASE: inputs.PRIVATE_APERTURE}
_WIDTHS = {"v": 32, "s": 32, "slot": 32, "lane": 32, "mask": 1, "lane_mask": 1, "scc": 1}


def lane_cell(vgpr: int, lane: int) -> int:
    return FIRST_LANE_CELL + 64 * vgpr + lane


def common_bit(word: Term) -> Term | None:
    """The value of every bit of `word`, if they are plainly all the same."""
    if word.op == "const":
        return T.const(word.value, 1) if word.value in (0, ones(32)) else None
    if word.op == "sext" and word.args[0].width == 1:
        return word.args[0]
    if word.op == "ite" and word.args[1].op == word.args[2].op == "const":
        then, otherwise = common_bit(word.args[1]), common_bit(word.args[2])
        return then and otherwise and T.ite(word.args[0], then, otherwise)
    return None


def look_up(scalars: Scalars, view: Location) -> Term | None:
    """A view of a cell, if it is known or follows from the cell's word."""
    term = scalars.get(view)
    if term is None and view.kind in ("low", "high"):
        word = scalars.get(Location("s", view.number))
        return word and common_bit(word)
    return term


def mask_bit(low: Term, high: Term) -> Term:
    return T.ite(_IN_LOW_HALF, low, high)


class Registers:
    """The `State` that instructions are described over. `misses` has the junk words just read."""

    def __init__(self, code: Code, roots: Roots) -> None:
        self.code = code
        self.target: Target = code.target
        self.flush_f32 = code.flush_f32
        self.flush_f16_f64 = code.flush_f16_f64
        self.junk = roots.junk
        self.scalars: Scalars = {}
        self.vectors: dict[Location, Term] = {}  # VGPRs and scratch slots
        self.misses: list[Term] = []
        self._is_wide = code.target.wave_size == 64

    def copy(self) -> Registers:
        other = copy(self)
        other.scalars, other.vectors = dict(self.scalars), dict(self.vectors)
        return other

    def lane(self) -> Term:
        return _LANE

    def pc(self, address: int) -> Term:
        return T.add(inputs.DATA_POINTER, address - self.code.data_address)

    def view(self, view: Location) -> Term | None:
        return look_up(self.scalars, view)

    def read(self, location: Location) -> Term:
        kind, number = location
        if kind in ("v", "slot"):
            return self.vectors.get(location) or self.junk(32)
        if kind in ("mask", "lane_mask"):
            cell = number if kind == "mask" else FIRST_LANE_CELL + number
            low = self.view(Location("low", cell)) or self.junk(1)
            if not self._is_wide:
                return low
            return mask_bit(low, self.view(Location("high", cell + 1)) or self.junk(1))
        if kind == "scc":
            return self.view(SCC_VIEW) or self.junk(1)
        if kind == "lane":
            location = Location("s", FIRST_LANE_CELL + number)
        word = _APERTURES.get(location.number) or self.view(location)
        if word is None:
            self.misses.append(word := self.junk(32))
        return word

    def write(self, location: Location, term: Term) -> None:
        """An instruction's write, which ends what was known of the place."""
        kind, number = location
        if kind == "v" and number in self.code.spill_vgprs:
            for lane in range(self.target.wave_size):
                self.forget(lane_cell(number, lane))
        elif kind in ("s", "mask"):
            for cell in range(number, number + (self.target.mask_size if kind == "mask" else 1)):
                self.forget(cell)
        self.note(location, term)

    def note(self, location: Location, term: Term) -> None:
        """Something more that is true of a place."""
        kind, number = location
        if kind in ("v", "slot"):
            self.vectors[location] = term
        elif kind in ("mask", "lane_mask"):
            cell = number if kind == "mask" else FIRST_LANE_CELL + number
            self.scalars[Location("low", cell)] = term
            if self._is_wide:
                self.scalars[Location("high", cell + 1)] = term
        elif kind == "lane":
            self.scalars[Location("s", FIRST_LANE_CELL + number)] = term
        else:
            self.scalars[SCC_VIEW if kind == "scc" else location] = term

    def forget(self, cell: int) -> None:
        for kind in VIEWS:
            self.scalars.pop(Location(kind, cell), None)

    def move_cell(self, source: int, destination: int) -> None:
        views = [(kind, self.view(Location(kind, source))) for kind in VIEWS]
        self.forget(destination)
        self.scalars.update((Location(kind, destination), term) for kind, term in views if term)

    def held(self, holds: Holds) -> Term:
        """The bits of a location that a hint speaks of."""
        _check(holds)
        return T.extract(self.read(holds.location), 0, holds.term.width)

    def assume(self, holds: Holds) -> None:
        """Nothing is known above the bits that a hint speaks of."""
        location, term = holds
        if (rest := _check(holds) - term.width) > 0:
            term = T.concat(term, self.junk(rest))
        self.note(location, term)


def _check(holds: Holds) -> int:
    """The width of the location."""
    width = _WIDTHS.get(holds.location.kind, 0)
    if holds.term.width > width:
        raise Failure("witness", f"{holds.term} does not fit in {show_location(holds.location)}")
    return width


def show_location(location: Location) -> str:
    kind, number = location
    names = {"v": f"v{number}", "s": f"s{number}", "scc": "scc", "mask": f"the mask in s{number}"}
    return names.get(kind, f"{kind} {number}")
