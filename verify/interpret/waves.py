"""The intrinsics that look across the lanes of a wave, for the interpreter."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.isa.chips import CHIPS, Target
from waveproof.specs.gcn.isa.matrix import MATRICES, Matrix
from waveproof.specs.gcn.meaning.cross_lane import shape_of
from waveproof.specs.ir import inputs, lanes
from waveproof.specs.ir.intrinsics import TRANSPOSED
from waveproof.specs.ir.lanes import WaveShape
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.evaluate import Lanes, Program
from waveproof.verify.sim.matrix import multiply, transpose
from waveproof.verify.sim.memory import Fault

_FETCHED = T.var("fetched", lanes.FETCHED_WIDTH)


class Active(NamedTuple):
    """The lanes that run a statement, in rising order, numbered through all waves."""

    lanes: Lanes
    wave_size: int
    mcpu: str = ""

    @property
    def first_of_wave(self) -> Lanes:
        first: Lanes = self.lanes - self.lanes % self.wave_size
        return first

    @property
    def shapes(self) -> list[WaveShape]:
        """Those that a wave may have: just one, if the chip is known."""
        if self.mcpu in CHIPS:
            return [shape_of(Target(CHIPS[self.mcpu], self.wave_size))]
        return [WaveShape(self.wave_size, reach) for reach in (32, 64)]

    def find(self, numbers: Lanes) -> tuple[Lanes, Lanes]:
        """For each lane, where the lane of that number in its wave stands, and if it is active."""
        wanted = self.first_of_wave + (numbers % np.uint64(self.wave_size)).astype(np.int64)
        positions = np.searchsorted(self.lanes, wanted).clip(max=len(self.lanes) - 1)
        return positions, self.lanes[positions] == wanted


def _read_first(active: Active, *values: Lanes) -> list[Lanes]:
    return [value[np.searchsorted(active.lanes, active.first_of_wave)] for value in values]


def _ballot(active: Active, bit: Lanes) -> list[Lanes]:
    waves, numbers = np.divmod(active.lanes, active.wave_size)
    masks = np.zeros(waves[-1] + 1, np.uint64)
    np.bitwise_or.at(masks, waves, bit << numbers.astype(np.uint64))
    return [masks[waves] & np.uint64(0xFFFFFFFF), masks[waves] >> np.uint64(32)]


def _evaluate(active: Active, term: Term, values: dict[Term, Lanes]) -> Lanes:
    values = values | {inputs.LANE_ID: (active.lanes % active.wave_size).astype(np.uint64)}
    return np.broadcast_to(_program(term)(values)[0], active.lanes.shape)


@lru_cache(maxsize=1024)
def _program(term: Term) -> Program:
    return Program([term])


def _named_lanes(active: Active, sources: Sequence[Term], values: dict[Term, Lanes]) -> Lanes:
    """`sources` has a term for each reach that a permute may have."""
    named = [_evaluate(active, T.and_(s, active.wave_size - 1), values) for s in sources]
    if len(named) > 1 and (differs := named[0] != named[1]).any():
        cause = "whether a permute reaches the other half of a wave depends on the chip"
        raise Fault(int(active.lanes[np.argmax(differs)]), cause)
    return named[0]


@lru_cache(maxsize=1024)
def _gather(action: str, shape: WaveShape, controls: tuple[Term, ...]) -> tuple[Term, bool, Term]:
    """The lane that is read, whether it must be active, and the result."""
    gather = lanes.GATHERS[action](shape, *controls[1:])
    return gather.source, gather.reads_inactive, gather.finish(_FETCHED, gather.old or controls[0])


def move(active: Active, action: str, terms: Sequence[Term], args: Sequence[Lanes]) -> Lanes:
    """A gather or a scatter, whose operands are `terms` with the values `args`."""
    value, shapes = args[0], active.shapes
    controls = [t if t.op == "const" else T.var(f"operand{n}", 32) for n, t in enumerate(terms)]
    values = dict(zip(controls, args, strict=True))
    if action == "push":
        goals = [lanes.by_address(lanes.LANE, controls[1], shape) for shape in shapes]
        positions, is_active = active.find(_named_lanes(active, goals, values))
        arrived = np.zeros(len(value), np.uint64)
        arrived[positions[is_active]] = value[is_active]  # the highest lane wins
        return arrived
    gathers = [_gather(action, shape, tuple(controls)) for shape in shapes]
    positions, is_active = active.find(_named_lanes(active, [g[0] for g in gathers], values))
    _, must_be_active, result = gathers[0]
    if must_be_active and not is_active.all():
        raise Fault(int(active.lanes[np.argmin(is_active)]), "the lane that is read is inactive")
    values[_FETCHED] = value[positions] | is_active.astype(np.uint64) << np.uint64(32)
    return _evaluate(active, result, values)


def _multiply(intrinsic: str, active: Active, *args: Lanes) -> list[Lanes]:
    matrix = _matrices(active.mcpu).get((intrinsic, active.wave_size, len(args)))
    count = sum(matrix.operand_words) if matrix else 0
    setting = matrix.setting([int(each[0]) for each in args[count:]]) if matrix else None
    if matrix is None or setting is None:
        raise Unsupported(f"this matrix operation has no meaning in a wave of {active.wave_size}")
    _require_whole_waves(active)
    return multiply(matrix, args[:count], setting)


def _transpose(element_bits: int, active: Active, *args: Lanes) -> list[Lanes]:
    _require_whole_waves(active)
    return transpose(element_bits, args[:-1])


def _require_whole_waves(active: Active) -> None:
    waves = active.lanes // active.wave_size
    is_short = np.bincount(waves)[waves] < active.wave_size
    if is_short.any():
        raise Fault(int(active.lanes[np.argmax(is_short)]), "a lane of the wave is inactive")


def _swap(distance: int, active: Active, first: Lanes, second: Lanes, *_: Lanes) -> list[Lanes]:
    positions, is_active = active.find((active.lanes ^ distance).astype(np.uint64))
    if not is_active.all():
        raise Fault(int(active.lanes[np.argmin(is_active)]), "the lane that is read is inactive")
    is_upper = active.lanes & distance > 0
    return [
        np.where(is_upper, second[positions], first),
        np.where(is_upper, second, first[positions]),
    ]


@cache
def _matrices(mcpu: str) -> dict[tuple[str, int, int], Matrix]:
    """Chips differ in what one intrinsic does. With none given, the first that has it counts."""
    tables = [MATRICES[CHIPS[mcpu].isa.name]] if mcpu in CHIPS else reversed(MATRICES.values())
    return {
        (f"amdgcn.{each.intrinsic}", each.lanes, sum(each.operand_words) + len(each.controls)): each
        for rows in tables
        for each in rows
    }


# By the name of a matrix operation, or by what the table of intrinsics says that another does.
WAVE_OPERATIONS: dict[str, Callable[..., list[Lanes]]] = {
    **{name: partial(_multiply, name) for name, _, _ in _matrices("")},
    **{f"transpose-{bits}": partial(_transpose, bits) for bits in TRANSPOSED},
    **{action: partial(_swap, distance) for action, distance in lanes.SWAPS.items()},
    "read-first": _read_first,
    "ballot": _ballot,
    "meet": lambda active: [],
    "pace": lambda *_: [],
}
MOVES = frozenset({*lanes.GATHERS, "push"})
