"""Launches that may show a fault: drawn ones, those with a solver's values, and smaller ones.

A buffer's bytes are drawn while the IR runs, when a load first asks for them. So each gets a value
that suits its use, wherever it lies: a small count beside wild data.
"""

import math
import random
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, product
from typing import Any

import numpy as np

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.ir import inputs as roots
from waveproof.specs.ir.program import Argument, Atomic, Block, Kernel, Load, terms_of
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.evaluate import Lanes
from waveproof.specs.terms.folding import ones
from waveproof.verify.interpret.compare import Inputs
from waveproof.verify.interpret.samples import launch_sizes, with_lds
from waveproof.verify.refute.determinism import Reference, StrictOutcome, TooLong
from waveproof.verify.refute.models import Model
from waveproof.verify.refute.roles import UNITS, Role, Roles, Use
from waveproof.verify.refute.sharing import Open, Touch, bytes_of
from waveproof.verify.refute.values import Values
from waveproof.verify.sim.local import Local

PERIOD, _BUFFER_WORDS = 128, 1 << 14  # a buffer repeats, so that a command line can state it
_LONG_PERIOD, _LARGE_BUFFER_WORDS = 8 * PERIOD, 1 << 18
_REPAIRS = 6
_MODEST = {Use.DATA: 0.15, Use.GUARD: 0.4, Use.STEERING: 0.8, Use.POINTER: 0.8}  # how often
_LEAST_WORK, _WORK_FOR_A_TERM, _MOST_WORK = 3000, 30, 300_000  # for one run

_Buffers = dict[int, tuple[int, Lanes]]
# Gives a row of bytes for each lane of a load.
_Choose = Callable[[Load | Atomic, Lanes, _Buffers], Lanes]


class _Filling:
    """Decides the bytes of a launch's buffers as they are first loaded."""

    def __init__(self, inputs: Inputs, period: int, choose: _Choose) -> None:
        self._inputs, self._size, self._choose = inputs, 4 * period, choose
        self._readers: dict[int, Lanes] = {}  # the lane that first loaded each byte, or -1
        self._written: dict[int, Lanes] = {}
        self._running: _Buffers = {}

    def __call__(self, touch: Touch, buffers: _Buffers) -> None:
        if buffers is not self._running:
            self._running, self._written = buffers, {}
        for number, (start, content) in buffers.items():
            inside = touch.addresses - np.uint64(start) <= len(content) - touch.access.size
            if inside.any():
                part = touch if inside.all() else touch.only(inside)
                offsets = (bytes_of(part) - np.uint64(start)).view(np.int64)
                if number not in self._written:
                    self._written[number] = np.zeros(len(content), bool)
                if isinstance(touch.access, Load | Atomic):
                    self._decide(number, touch.access, part.lanes, offsets % self._size)
                if not isinstance(touch.access, Load):
                    self._written[number][offsets] = True

    def _decide(self, number: int, load: Load | Atomic, lanes: Lanes, places: Lanes) -> None:
        readers = self._readers.setdefault(number, np.full(self._size, -1))
        if not (is_fresh := readers[places] < 0).any():
            return
        given = self._inputs.args[number].view(np.uint8).reshape(-1, self._size)
        given[0, places[is_fresh]] = self._choose(load, lanes, self._running)[is_fresh]
        readers[places[is_fresh]] = np.broadcast_to(lanes[:, None], places.shape)[is_fresh]
        given[1:] = given[0]
        np.copyto(self._running[number][1], given.ravel(), where=~self._written[number])

    def forget(self, lanes: Lanes) -> bool:
        """Have the bytes that these lanes loaded drawn again. Says if there were any."""
        theirs = {number: np.isin(readers, lanes) for number, readers in self._readers.items()}
        for number, chosen in theirs.items():
            self._readers[number][chosen] = -1
        return any(chosen.any() for chosen in theirs.values())


@dataclass(frozen=True)
class _Setup:
    """What decides where a launch goes: its sizes, and the inputs that steer it."""

    local_size: tuple[int, ...]
    groups: tuple[int, ...] = (1, 1, 1)
    words: int = _BUFFER_WORDS
    scalars: dict[str, bytes] = field(default_factory=dict)
    pools: dict[object, Lanes] = field(default_factory=dict)  # by load


class Launches:
    """Each is a few work-groups of `kernel`, which is from `strict_kernel`."""

    def __init__(self, kernel: Kernel, wave_size: int) -> None:
        self._kernel, self._wave_size, self._terms = kernel, wave_size, terms_of(kernel)
        self.reference = Reference(kernel, wave_size)
        self._rng, self._generator = random.Random(0), np.random.default_rng(0)
        self._values = Values(self._terms, self._generator)
        self._scalars = [each for each in kernel.arguments if each.space is None and each.size]
        used = set(self._terms)
        self._axes = [[root in used for root in ids] for ids in (roots.ITEM_ID, roots.GROUP_ID)]
        self._background = self._generator.integers(0, 1 << 32, _LONG_PERIOD, np.uint32)
        self._pools: dict[object, Lanes] = {}
        self._few = 0
        self.suspects_loop = False  # then most launches are small, and have short buffers

    @cached_property
    def _roles(self) -> Roles:
        return Roles.of_kernel(self._kernel)

    @cached_property
    def _argument_roles(self) -> dict[str, Role]:
        def words(argument: Argument) -> list[Term]:
            return postorder([roots.segment_bytes("kernarg", argument.offset, argument.size)])

        return {
            each.name: self._roles.of([t for t in words(each) if t.op == "var"], 8 * each.size)
            for each in self._scalars
        }

    def drawn(self) -> Iterator[tuple[Inputs, StrictOutcome] | None]:
        """One try after another, with None for each on which the IR has no outcome.

        A setup that shows something of a new block is kept, and varied.
        """
        kept: list[_Setup] = []
        visited: set[Block] = set()
        limits, cut_short, unsupported = self._limits(), 0, 0
        usual = _LEAST_WORK + _WORK_FOR_A_TERM * len(self._terms)
        for run in count():
            setup = self._varied(kept, run)
            if kept and limits and not self.suspects_loop and run % 4 == 3:
                setup = replace(setup, scalars=setup.scalars | limits.pop())
            # A huge count of trips is a likely draw, so only a few runs may be much longer.
            patience = (cut_short + 1) & -(cut_short + 1) if kept else 1 << cut_short
            try:
                is_tame = run % (16 if kept else 2) == 0
                inputs, outcome = self._run(setup, min(usual * patience, _MOST_WORK), is_tame)
            except Error as error:
                cut_short += isinstance(error, TooLong)
                unsupported += isinstance(error, Unsupported)
                if unsupported > _REPAIRS and not kept:
                    return
                yield None
            else:
                if (len(kept) < 3 or not outcome.visited <= visited) and outcome.shows_something:
                    kept.append(self._with_steering(setup, inputs))
                    visited, usual = visited | outcome.visited, max(usual, outcome.work * 5 // 4)
                yield inputs, outcome

    def _limits(self) -> list[dict[str, bytes]]:
        """One argument is at or beside a constant of the kernel.

        A buffer meets such values in some lane of most runs, but an argument has one value a run.
        """
        values = sorted({each + step for each in self._values.constants for step in (-1, 0, 1)})
        pairs = list(product(self._scalars, values))
        return [
            {argument.name: (value & ones(8 * argument.size)).to_bytes(argument.size, "little")}
            for argument, value in self._rng.sample(pairs, min(len(pairs), 100))
        ]

    def _with_steering(self, setup: _Setup, inputs: Inputs) -> _Setup:
        """`inputs` are the latest that were drawn."""
        given = dict(zip((each.name for each in self._kernel.arguments), inputs.args, strict=False))
        roles = self._argument_roles
        scalars = {name: given[name] for name, role in roles.items() if role.use >= Use.STEERING}
        pools: dict[object, Lanes] = {
            load: pool
            for load, pool in self._pools.items()
            if isinstance(load, Load) and self._role(load).use == Use.STEERING
        }
        return replace(setup, scalars=scalars, pools=pools)

    def _role(self, load: Load | Atomic) -> Role:
        return self._roles.of([load.result], 8 * load.size)

    def _varied(self, kept: list[_Setup], run: int) -> _Setup:
        rng = self._rng
        if self.suspects_loop and rng.random() < 0.8:
            return _Setup(
                self._local_size(run) if run % 3 == 0 else self._group_of(1), words=PERIOD
            )
        if not kept or rng.random() < 0.25:
            words = _LARGE_BUFFER_WORDS if not kept and run % 8 >= 4 else _BUFFER_WORDS
            return _Setup(self._local_size(run), self._groups() if kept else (1, 1, 1), words)
        setup = rng.choice(kept)
        if rng.random() < 0.3:
            setup = replace(setup, local_size=self._local_size(run), groups=self._groups())
        share = rng.choice((0, 1, 2)) / max(len(setup.scalars) + len(setup.pools), 2)
        scalars = {name: value for name, value in setup.scalars.items() if rng.random() >= share}
        pools = {load: pool for load, pool in setup.pools.items() if rng.random() >= share}
        return replace(setup, scalars=scalars, pools=pools)

    def _local_size(self, run: int) -> tuple[int, ...]:
        kernel, rng, wave = self._kernel, self._rng, self._wave_size
        if kernel.required_group_size or (run % 2 == 0 and any(self._axes[0])):
            return (*launch_sizes(kernel, run // 2)[1], 1, 1)[:3]
        sizes = (1, 1, 5, wave, wave + 7, 2 * wave, 3 * wave - 1, 256)
        items = self._group_of(rng.choice(sizes))[0]
        rest = [rng.choice((1, 2, 3, 4)) if is_used else 1 for is_used in self._axes[0][1:]]
        if items - items % math.prod(rest) < kernel.min_group_size:
            return items, 1, 1
        return items // math.prod(rest), *rest

    def _group_of(self, items: int) -> tuple[int, ...]:
        kernel = self._kernel
        allowed = max(min(items, kernel.max_group_size), kernel.min_group_size)
        return kernel.required_group_size or (allowed, 1, 1)

    def _groups(self) -> tuple[int, ...]:
        if "amdgpu-max-num-workgroups" in self._kernel.attributes:
            return 1, 1, 1
        return tuple(self._rng.choice((1, 1, 1, 2)) if used else 1 for used in self._axes[1])

    def _inputs(self, setup: _Setup, period: int, scalar: Callable[[Argument], bytes]) -> Inputs:
        def draw(argument: Argument) -> Any:
            if argument.space is not None:
                return np.tile(self._background[:period], setup.words // period)
            return (setup.scalars.get(argument.name) or scalar(argument)) if argument.size else b""

        sizes = [a * b for a, b in zip(setup.local_size, setup.groups, strict=True)]
        axes = max([1, *(axis + 1 for axis, size in enumerate(sizes) if size > 1)])
        return Inputs(tuple(sizes[:axes]), setup.local_size[:axes], with_lds(self._kernel, draw))

    def _run(self, setup: _Setup, most_work: int, is_tame: bool) -> tuple[Inputs, StrictOutcome]:
        """One lane that goes astray spoils a whole run, so what it loaded is drawn again."""
        rng, items = self._rng, math.prod(setup.local_size)
        self._pools, self._few = dict(setup.pools), rng.choice((0, 0, 2, 3, 4))

        def scalar(argument: Argument) -> bytes:
            role = self._argument_roles[argument.name]
            return bytes(self._rows(argument, role, 1, argument.size, items, is_tame)[0])

        def choose(load: Load | Atomic, lanes: Lanes, buffers: _Buffers) -> Lanes:
            role = self._role(load)
            if role.use == Use.POINTER and load.size % 8 == 0 and (pool := self._pointers(buffers)):
                self._pools.setdefault(load, np.array(pool, np.uint64))
            return self._rows(load, role, len(lanes), load.size, items, is_tame)

        period = min(_LONG_PERIOD, setup.words) if items > 1 and rng.random() < 0.2 else PERIOD
        inputs = self._inputs(setup, period, scalar)
        filling = _Filling(inputs, period, choose)
        for repair in count():
            try:
                return inputs, self.reference.outcome(inputs, supply=filling, most_work=most_work)
            except Open as error:
                if repair == _REPAIRS or error.lanes is None or not filling.forget(error.lanes):
                    raise
                if repair or 2 * len(error.lanes) > items:
                    self._pools, self._few, is_tame = dict(setup.pools), 0, repair > 1 or is_tame
        raise AssertionError

    def _pointers(self, buffers: _Buffers) -> list[int]:
        """Into the buffers of which the IR promises nothing."""
        arguments = self._kernel.arguments
        promised = {n for n, a in enumerate(arguments) if a.noalias or a.readonly or a.writeonly}
        starts = (start for number, (start, _) in buffers.items() if number not in promised)
        return [start + at for start in starts for at in range(0x4000, 0xC000, 0x40)]

    def _rows(
        self, owner: object, role: Role, lanes: int, size: int, extent: int, is_tame: bool
    ) -> Lanes:
        """So many rows of `size` bytes. All that one `owner` gets in a run is of one kind."""
        if owner not in self._pools:
            self._pools[owner] = self._pool(role, extent, is_tame)
        pool, unit = self._pools[owner], role.unit // 8
        numbers = pool[self._generator.integers(len(pool), size=(lanes, -(-size // unit)))]
        return numbers.astype(f"<u{unit}").view(np.uint8)[:, :size]

    def _pool(self, role: Role, extent: int, is_tame: bool) -> Lanes:
        """Inputs of one type often share a pool, and in some runs it has just a few numbers.

        So special values meet, and operands are equal.
        """
        rng, values, key = self._rng, self._values, role[:2]
        if is_tame or rng.random() < _MODEST[role.use]:
            return values.modest(role, extent)
        if rng.random() < 0.1 and (narrower := [u for u in UNITS if u < role.unit]):
            parts = values.wild(Role(unit := rng.choice(narrower)))
            parts = parts[self._generator.integers(len(parts), size=8 * PERIOD)]
            return parts.astype(f"<u{unit // 8}").view(f"<u{role.unit // 8}")
        if key not in self._pools or (not self._few and rng.random() < 0.4):
            pool = values.mixed(role, 2) if rng.random() < 0.25 else values.wild(role)
            self._pools[key] = self._generator.choice(pool, self._few) if self._few else pool
        return self._pools[key]

    def modelled(self, model: Model) -> Inputs:
        """A launch in which one work-item gets the model's arguments, and loads its values."""
        return self.planted(model)[0]

    def planted(self, model: Model) -> tuple[Inputs, StrictOutcome | None]:
        item = model.get(roots.ITEM_ID[0].name, 0)

        def scalar(argument: Argument) -> bytes:
            return modelled_value(model, argument, (1).to_bytes(argument.size, "little"))

        def choose(load: Load | Atomic, lanes: Lanes, buffers: _Buffers) -> Lanes:
            value = model.get(load.result.name, 1) & ones(8 * load.size)
            return np.tile(list(value.to_bytes(load.size, "little")), (len(lanes), 1))

        inputs = self._inputs(_Setup(self._group_of(item + 1)), PERIOD, scalar)
        with suppress(Error):
            return inputs, self.reference.outcome(inputs, supply=_Filling(inputs, PERIOD, choose))
        return inputs, None

    def trimmed(self, inputs: Inputs) -> Inputs:
        """With short buffers, whose end a loop that runs away reaches soon."""
        args = [arg[:PERIOD] if isinstance(arg, np.ndarray) else arg for arg in inputs.args]
        return inputs._replace(args=args)

    def smaller(self, inputs: Inputs) -> Iterator[Inputs]:
        groups = [a // b for a, b in zip(inputs.global_size, inputs.local_size, strict=True)]
        if max(groups) > 1:
            yield inputs._replace(global_size=inputs.local_size)
        if not self._kernel.required_group_size and max(inputs.local_size) > 1:
            size = tuple(max(each // 2, 1) for each in inputs.local_size)
            whole = tuple(a * b for a, b in zip(size, groups, strict=True))
            yield inputs._replace(global_size=whole, local_size=size)
        for number, arg in enumerate(inputs.args):
            if isinstance(arg, np.ndarray) and (half := len(_pattern(arg)) // 2):
                for part in (arg[:1], arg[:half], arg[half : 2 * half]):
                    args = list(inputs.args)
                    args[number] = np.tile(part, len(arg) // len(part))
                    yield inputs._replace(args=args)


def modelled_value(model: Model, argument: Argument, default: bytes) -> bytes:
    places = range(argument.offset, argument.offset + len(default))
    words = (model.get(roots.segment_word("kernarg", at & ~3).name) for at in places)
    parts = zip(words, places, default, strict=True)
    return bytes(old if word is None else word >> 8 * (at % 4) & 255 for word, at, old in parts)


def command_words(name: str, inputs: Inputs) -> tuple[str, ...]:
    """What follows `waveproof run OBJECT` for this launch."""
    grid, group = (",".join(map(str, size)) for size in (inputs.global_size, inputs.local_size))
    return "--kernel", name, "--global", grid, "--local", group, *map(_argument, inputs.args)


def _pattern(buffer: Any) -> Any:
    """The shortest start of `buffer` that it repeats."""
    period = min(_LONG_PERIOD, len(buffer))
    while period > 1 and (buffer[: period // 2] == buffer[period // 2 : period]).all():
        period //= 2
    return buffer[:period]


def _argument(arg: Any) -> str:
    if isinstance(arg, Local):
        return f"local={arg.nbytes}"
    if isinstance(arg, np.ndarray):
        return f"u32[{len(arg)}]={','.join(map(hex, _pattern(arg)))}"
    size = 1 if len(arg) % 4 else 4
    return f"u{8 * size}={','.join(map(hex, np.frombuffer(arg, f'<u{size}')))}"
