"""Running the IR so that all that it leaves open is known, and any other outcome is a fault.

The interpreter already knows poison and undefined behaviour. This adds what floats leave open,
races, the order of atomics, and the groups of collectives. An open value spoils only what depends
on it, unless that is an address or a branch.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from waveproof.specs.errors import Error
from waveproof.specs.ir.builder import Reading
from waveproof.specs.ir.inputs import segment_place
from waveproof.specs.ir.intrinsics import INTRINSICS
from waveproof.specs.ir.program import (
    Access,
    Atomic,
    Barrier,
    Block,
    Fence,
    Intrinsic,
    Kernel,
    Load,
    Require,
    Space,
    Statement,
    Store,
    operands,
    results,
    terms_of,
)
from waveproof.specs.llvm.lower.frame import BUFFER_SIZE
from waveproof.specs.llvm.lower.function import lower_kernel
from waveproof.specs.llvm.outline import Outline
from waveproof.specs.llvm.syntax import words
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.evaluate import Lanes, lanes_of
from waveproof.specs.terms.float_formats import FORMATS, FloatFormat
from waveproof.specs.terms.operations import OPERATIONS
from waveproof.verify.check.refinement.layout import region
from waveproof.verify.interpret.compare import Inputs
from waveproof.verify.interpret.interpreter import _Run as Run
from waveproof.verify.interpret.memory import LaunchMemory
from waveproof.verify.interpret.plan import Needs, Plan, Segment
from waveproof.verify.interpret.waves import Active, move
from waveproof.verify.refute.convergence import unsettling_branches
from waveproof.verify.refute.openness import Mask, all_bits, open_bits
from waveproof.verify.refute.sharing import Open, Touch, bytes_of, check_aliasing, unordered
from waveproof.verify.sim.grid import Batch, Grid
from waveproof.verify.sim.memory import MemoryRequest, to_bytes

BFLOAT = FloatFormat(16, 7)

# Work is counted in operations on a wave's integers.
_COST_OF_RUN, _COST_OF_STATEMENT, _COST_OF_FLOAT, _LANES_AT_NO_COST = 250, 20, 30, 256
_MOST_WORK = 100_000
# Under any word that is opaque, the strict reading takes all that floats compute for poison.
_ABOUT_FLOATS = re.compile(r"fp-|fpm|denormal|FP16|nofpclass")
_FLOAT_FLAGS = words("nnan ninf nsz arcp contract afn reassoc fast")
_PRODUCT = re.compile(r"^(\s*%\S+ = f(?:mul|add|sub)) ")

Computed = list[tuple[Term, Lanes, Lanes]]  # terms in order, with lanes and their values
# Is told of an access to global memory before it happens, with each buffer's address and bytes.
Supply = Callable[[Touch, dict[int, tuple[int, Lanes]]], None]


def strict_kernel(outline: Outline, name: str) -> Kernel | None:
    """The kernel with all that it leaves open as poison, or None if that cannot be told."""
    function = next(each for each in outline.functions.values() if each.name == name)
    if "@global_smem" in outline.definitions:
        # Triton lets its code generator fuse by an option, which its IR does not show.
        lines = [_PRODUCT.sub(r"\1 contract ", line) for line in function.lines]
        function = replace(function, lines=lines)
    kernel = lower_kernel(outline, function, Reading.STRICT)
    is_followed = (word in _FLOAT_FLAGS or _ABOUT_FLOATS.search(word) for word in kernel.opaque)
    is_known = all(is_followed) and not kernel.unknown
    return kernel if is_known and not _reads_past_arguments(kernel) else None


def _reads_past_arguments(kernel: Kernel) -> bool:
    """The hidden arguments are there only for a kernel that asks for them by their own pointer."""
    if not any("kernarg.segment.ptr" in line for line in kernel.text):
        return False
    places = filter(None, map(segment_place, terms_of(kernel)))
    return any(name == "kernarg" and at >= kernel.explicit_size for name, at in places)


class StrictOutcome(NamedTuple):
    """For each argument that is a buffer, where it was, and a mask of the bits that are open.

    `touches` are of global memory. `story` has those of the first work-item, with its fences and
    barriers.
    """

    args: Sequence[Any]
    addresses: dict[int, int]
    open: dict[int, Lanes]
    touches: list[Touch]
    story: list[Touch | Fence | Barrier]
    visited: set[Block]
    work: int

    @property
    def shows_something(self) -> bool:
        """Whether the IR writes any bit that is not open."""
        writes = (each for each in self.touches if not isinstance(each.access, Load))
        for touch, (number, start) in product(writes, self.addresses.items()):
            mask, offsets = self.open[number], bytes_of(touch) - np.uint64(start)
            if (mask[offsets[offsets < len(mask)]] != 0xFF).any():
                return True
        return False


class TooLong(Error):
    """The run needs more work than it was given."""


class _Contended(Exception):
    """Atomics met whose results were taken for known."""


def copied(args: Sequence[Any]) -> list[Any]:
    return [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]


class Reference:
    """Runs a kernel that is from `strict_kernel`. `work` counts what all its runs have cost.

    `shifts` has, by the address of an object, how far into its data it starts.
    """

    def __init__(
        self, kernel: Kernel, wave_size: int, shifts: Mapping[Term, int] | None = None
    ) -> None:
        self.shifts = shifts or {}
        self.kernel, self.wave_size, self.plan = kernel, wave_size, Plan(kernel)
        self.unsettling = unsettling_branches(kernel)
        self.watched = {block for blocks in self.unsettling.values() for block in blocks}
        self.work = 0

    def outcome(
        self,
        inputs: Inputs,
        *,
        computed: Computed | None = None,
        supply: Supply | None = None,
        most_work: int = _MOST_WORK,
    ) -> StrictOutcome:
        """Run a few groups on copies of the buffers. Raises `Error` if no outcome is due."""
        kernel, grid = self.kernel, Grid(inputs.global_size, inputs.local_size)
        grid.require(kernel.max_group_size, kernel.required_group_size)
        if math.prod(grid.group_size) < kernel.min_group_size:
            raise Open("the work-group is smaller than the IR says that it can be")
        (batch,) = grid.batches(self.wave_size, 1 << 20)
        contended: set[Access] = set()
        while True:
            run = _StrictRun(self, grid, batch, copied(inputs.args), contended, most_work)
            run.computed, run.supply = computed, supply
            try:
                with np.errstate(all="ignore"):
                    return run.outcome()
            except _Contended:
                (computed or []).clear()
            finally:
                self.work += run.cost


class _StrictRun(Run):
    """`masks` has the open bits of `values`, and `root_masks` those of `roots`.

    A byte of the shadow is a mask too. A load takes any byte with an open bit for poison.
    """

    def __init__(
        self,
        reference: Reference,
        grid: Grid,
        batch: Batch,
        args: list[Any],
        contended: set[Access],
        most_work: int,
    ) -> None:
        kernel = reference.kernel
        launch = LaunchMemory(kernel, grid, args)
        for address, shift in reference.shifts.items():
            launch.addresses[address] += shift
        super().__init__(kernel, reference.plan, launch, batch)
        self.reference, self.args, self.contended = reference, args, contended
        self.most_work, self.work = most_work, _COST_OF_RUN
        buffers = ((n, arg) for n, arg in enumerate(args) if isinstance(arg, np.ndarray))
        self.shadows = {n: found for n, arg in buffers if (found := self.launch.shadow_of(arg))}
        self.buffers = {n: (s.start, args[n].view(np.uint8)) for n, s in self.shadows.items()}
        least = min((len(content) for _, content in self.buffers.values()), default=1 << 16)
        self.roots[BUFFER_SIZE] = np.full(len(self.place), least, np.uint64)
        self.computed: Computed | None = None
        self.supply: Supply | None = None
        self.masks: dict[Term, Lanes] = {}
        self.root_masks: dict[Term, Lanes] = {}
        self.parted: set[int] = set()  # blocks at whose branch the lanes of a wave did
        self.block = 0
        self.touches: list[Touch] = []
        self.checked = 0  # how many of them came before the last barrier
        self.story: list[Touch | Fence | Barrier] = []

    @property
    def cost(self) -> int:
        copying = sum(len(content) for _, content in self.buffers.values()) // 1024
        return self.work + self.work * len(self.place) // _LANES_AT_NO_COST // 2 + copying

    def outcome(self) -> StrictOutcome:
        self.run(self.most_work)
        groups = self.batch.group_of_lane
        self._order_since_barrier()
        history = [t for t in self.touches if region(t.access.space) in (Space.GLOBAL, Space.FLAT)]
        if groups[-1]:
            self._leave_open(unordered(history, groups, groups))
        check_aliasing(self.touches, groups)
        starts = {number: shadow.start for number, shadow in self.shadows.items()}
        masks = {number: shadow.content for number, shadow in self.shadows.items()}
        return StrictOutcome(self.args, starts, masks, history, self.story, self.visited, self.work)

    def release(self) -> None:
        self._order_since_barrier()
        super().release()

    def _order_since_barrier(self) -> None:
        shared = [t for t in self.touches[self.checked :] if t.access.space != Space.PRIVATE]
        self.checked = len(self.touches)
        if self.batch.launched.sum() > 1:
            lanes = np.arange(len(self.place))
            self._leave_open(unordered(shared, lanes, self.batch.group_of_lane))

    def _leave_open(self, writes: Sequence[Touch]) -> None:
        atomics = {t.access for t in writes if isinstance(t.access, Atomic)}
        if fresh := {each for each in atomics if each.result in self.plan.used} - self.contended:
            self.contended |= fresh
            raise _Contended
        for access, lanes, addresses in (t for t in writes if isinstance(t.access, Store)):
            bits = np.full((len(lanes), access.size), 0xFF, np.uint8)
            request = MemoryRequest("store", access.size, lanes, addresses, bits)
            self.memory.shadow.access(access.space, request)

    def _spread(self, value: Lanes) -> Lanes:
        return np.broadcast_to(value, self.lanes.shape)

    def _reject(self, chosen: Lanes, reason: str) -> None:
        if chosen.any():
            raise Open(reason, self.lanes[self._spread(chosen)])

    def _require_known(self, terms: Sequence[Term], role: str) -> None:
        for term in terms:
            if term in self.masks:
                self._reject(self.masks[term] != 0, f"{role} is open")

    def _keep_mask(self, root: Term, lanes: Lanes, mask: Mask) -> None:
        if mask is not None and root not in self.root_masks:
            self.root_masks[root] = lanes_of(0, root.width).repeat(len(self.place))
        if root in self.root_masks:
            self.root_masks[root][lanes] = 0 if mask is None else mask

    def execute(self, segment: Segment) -> None:
        if self.work > self.most_work:
            raise TooLong
        self.masks, self.block = {}, segment.index
        super().execute(segment)
        if segment.barrier and not self.lanes[0]:
            self.story.append(segment.barrier)

    def evaluate(self, needs: Needs) -> None:
        super().evaluate(needs)
        values, masks, is_r600 = self.values, self.masks, self.kernel.pointer_bits == 32
        self.work += _COST_OF_STATEMENT
        if self.computed is not None:
            terms = (*needs.roots, *(term for term, _ in needs.nodes))
            self.computed += [(term, self.lanes, self.each(term)) for term in terms]
        for root in needs.roots:
            if root in self.root_masks and (kept := self.root_masks[root][self.lanes]).any():
                masks[root] = kept
        for term, _ in needs.nodes:
            row = OPERATIONS[term.op]
            is_source = row.is_float or row.opaque or term.op == "ite"
            if is_source or (masks and not masks.keys().isdisjoint(term.args)):
                self.work += _COST_OF_FLOAT if row.is_float else 3
                args, given = [values[a] for a in term.args], [masks.get(a) for a in term.args]
                if (mask := open_bits(term, values[term], args, given, is_r600)) is not None:
                    masks[term] = mask

    def leave(self, segment: Segment) -> None:
        super().leave(segment)
        block, taken = segment.block, np.ones(len(self.lanes), bool)
        if block.condition is not None:
            self._require_known([block.condition], "a branch")
            taken = self.each(block.condition) != 0
            if segment.index in self.reference.watched:
                waves = self.lanes // self.batch.wave_size
                if ((waves[1:] == waves[:-1]) & (taken[1:] != taken[:-1])).any():
                    self.parted.add(segment.index)
        if self.masks or self.root_masks:
            for target, chosen in zip(block.successors, (taken, ~taken), strict=False):
                for phi in self.kernel.blocks[target].phis:
                    mask = self.masks.get(phi.incoming[segment.index])
                    passed = None if mask is None else self._spread(mask)[chosen]
                    self._keep_mask(phi.result, self.lanes[chosen], passed)

    def carry_out(self, statement: Statement) -> list[Lanes]:
        is_open = np.array([statement in self.contended])
        match statement:
            case Require():
                self._require_known([statement.condition], "whether the IR is defined")
                self._reject(self.each(statement.condition) == 0, statement.reason)
            case Load() | Store():
                self._require_known([statement.address, *statement.buffer], "an address")
            case Atomic():
                self._require_known(operands(statement), "an operand of an atomic")
            case Fence() if not self.lanes[0]:
                self.story.append(statement)
            case Intrinsic():
                is_open = self._open_lanes(statement)
        for root in results(statement):
            mask = all_bits(root.width, is_open) if is_open.any() else None
            self._keep_mask(root, self.lanes, mask)
            if mask is not None:
                self.masks[root] = mask
        return super().carry_out(statement)

    def _open_lanes(self, intrinsic: Intrinsic) -> Lanes:
        """An open operand in one lane opens the results of its whole wave."""
        self.work += _COST_OF_STATEMENT * (2 + len(intrinsic.args))
        is_unsettled = not self.parted.isdisjoint(self.reference.unsettling.get(self.block, ()))
        if is_unsettled or _meaning(intrinsic) == "opaque":
            return np.array([True])
        waves = self.lanes // self.batch.wave_size
        spoiled = [
            waves[self._spread(self.masks[a] != 0)] for a in intrinsic.args if a in self.masks
        ]
        is_open = np.isin(waves, np.concatenate(spoiled)) if spoiled else np.array([False])
        return is_open | self._pulls_from_outside(intrinsic)

    def _pulls_from_outside(self, intrinsic: Intrinsic) -> Lanes:
        """The chip gives 0 for a lane outside the group, but LLVM folds as if any word would do."""
        meaning = _meaning(intrinsic)
        if meaning not in ("pull", "shuffle"):
            return np.array([False])
        active = Active(self.lanes, self.batch.wave_size, self.kernel.mcpu)
        args = [np.ones(len(self.lanes), np.uint64), *map(self.each, intrinsic.args[1:])]
        is_outside: Lanes = move(active, meaning, intrinsic.args, args) == 0
        return is_outside

    def intrinsic(self, intrinsic: Intrinsic) -> list[Lanes]:
        if _meaning(intrinsic) == "opaque":
            return [lanes_of(0, root.width).repeat(len(self.lanes)) for root in intrinsic.results]
        return super().intrinsic(intrinsic)

    def request(self, kind: str, access: Access) -> MemoryRequest:
        request = super().request(kind, access)
        reached = request if request.room is None else request.only(request.room > 0)
        if len(reached.lanes):
            self.touches.append(touch := Touch(access, reached.lanes, reached.addresses))
            self.work += _COST_OF_STATEMENT
            if region(access.space) in (Space.GLOBAL, Space.FLAT):
                self.story += [] if reached.lanes[0] else [touch]
                if self.supply:
                    self.supply(touch, self.buffers)
        return request

    def store(self, store: Store) -> None:
        request, size = self.request("store", store), store.size
        self.access(store, request._replace(data=to_bytes(self.each(store.value), size)))
        bits = np.zeros((len(self.lanes), size), np.uint8)
        if store.poison is not None:
            suspect = self.each(store.poison) | self.masks.get(store.poison, lanes_of(0, size))
            packed = to_bytes(suspect, -(-size // 8))
            bits = np.unpackbits(packed, axis=1, count=size, bitorder="little") * np.uint8(0xFF)
        if store.value in self.masks:
            bits = bits | to_bytes(self.masks[store.value], size)
        self.memory.shadow.access(store.space, request._replace(data=bits))

    def atomic(self, atomic: Atomic) -> list[Lanes]:
        (old,) = super().atomic(atomic)
        if atomic.operation.startswith("f"):
            element = atomic.operation.partition(".")[2] or f"f{8 * atomic.size}"
            form = BFLOAT if element == "bf16" else FORMATS[int(element[1:])]
            for low in range(0, 8 * atomic.size, form.width):
                for value in (old, self.each(atomic.value)):
                    self._reject(
                        ~_is_plain(value >> np.uint64(low), form), "a float atomic is open"
                    )
        return [old]


def _meaning(intrinsic: Intrinsic) -> Any:
    return INTRINSICS[intrinsic.name].meaning if intrinsic.name in INTRINSICS else None


def _is_plain(value: Lanes, form: FloatFormat) -> Lanes:
    """Whether it is +0, or finite and too large for a sum to be subnormal."""
    size = value & np.uint64(form.sign - 1)
    is_large = size >> np.uint64(form.fraction_bits) > form.fraction_bits
    is_zero: Lanes = value & np.uint64(2 * form.sign - 1) == 0
    return is_zero | (is_large & (size < form.infinity))
