"""Insert waits, as late as is safe and no stronger than the next few instructions need.

Each counter has a queue of what is in flight, youngest first, so that the position of an entry is
the count that proves it done. Where paths meet, a register keeps the lower of its positions.
Waits already in the code merge with the new ones, and lose each counter that must be zero anyway.
"""

from itertools import pairwise, zip_longest

from waveproof.backend.gcn.mir.blocks import CodeBlock, flow_forward
from waveproof.backend.gcn.mir.marks import ClobberableLoad
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import NULL, Instruction, Register
from waveproof.specs.gcn.isa.opcodes import footprint_of, has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import events as E
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.counters import waits_for
from waveproof.specs.gcn.timing.footprint import Footprint

# An entry is a set of registers. Above them come a bit for "memory that a store may change", and
# then once more the registers, for those that may be read but not written.
_MEMORY = 1 << F.NOT_A_REGISTER
_READ_ONLY_SHIFT = F.NOT_A_REGISTER + 1

# Sharing a wait saves an instruction, and loses at most this many of overlap with the load.
_LOOK_AHEAD = 8

_MERGED = ("s_waitcnt", "s_waitcnt_vscnt")

# For each counter that may be above zero: the streams pending on it, and its queue.
_Pending = dict[str, tuple[int, tuple[int, ...]]]


def insert_waits(blocks: list[CodeBlock], target: Target) -> None:
    inserter = _Inserter(blocks, target)
    flow_forward(blocks, _Pending(), inserter.run_block, _join)
    for position, plan in inserter.plans.items():
        blocks[position].instructions[:] = _carry_out(blocks[position], plan, target)


class _Inserter:
    def __init__(self, blocks: list[CodeBlock], target: Target) -> None:
        self.target = target
        self.largest = E.largest_counts(target)
        self.code = [_footprints(block, target) for block in blocks]
        loads = (use for code in self.code for use in code if use.kinds & F.VMEM and use.writes)
        is_ordered = "plain" in target.chip.isa.counters.ordered_ports
        self.loads_write_in_order = is_ordered and all(E.write_port(u) == "plain" for u in loads)
        # For each block, the counts to wait for before the instruction at each index.
        self.plans: dict[int, dict[int, dict[str, int]]] = {}

    def run_block(self, position: int, on_entry: _Pending) -> _Pending:
        pending = dict(on_entry)
        guarded = _guarded(pending)
        plan = self.plans[position] = {}
        counts: dict[str, int] = {}
        for index, use in enumerate(self.code[position]):
            kinds = use.kinds
            if kinds & F.WAIT and _is_merged(use.instruction, self.target):
                for counter, count in E.awaited(use.instruction, self.target).items():
                    if counter in pending:
                        counts[counter] = min(count, counts.get(counter, count))
                continue
            if guarded:
                touched = use.reads | use.writes | use.writes << _READ_ONLY_SHIFT
                if kinds & F.STORES and kinds & F.VMEM:
                    touched |= _MEMORY
                if touched & guarded:
                    self._require(use, touched, pending, counts)
                    if counts:
                        self._look_ahead(self.code[position], index, guarded, pending, counts)
            if self.target.chip.isa.barrier.drained and Trait.BARRIER in use.traits:
                counts = dict.fromkeys(pending, 0)
            if counts:
                _retire(pending, counts)
                guarded = _guarded(pending)
                plan[index], counts = counts, {}
            if kinds & E.RAISES_A_COUNTER:
                guarded |= self._issue(use, pending)
        if counts:
            _retire(pending, counts)
            plan[len(self.code[position])] = counts
        return pending

    def _require(
        self, use: Footprint, touched: int, pending: _Pending, counts: dict[str, int]
    ) -> None:
        for counter, (streams, queue) in pending.items():
            follows_in_order = counter == "vmcnt" and use.kinds & F.VMEM
            needed = use.reads if follows_in_order and self.loads_write_in_order else touched
            for age, entry in enumerate(queue):
                if entry & needed:
                    count = age if E.is_ordered(streams) else 0
                    counts[counter] = min(count, counts.get(counter, count))
                    break

    def _look_ahead(
        self,
        code: list[Footprint],
        index: int,
        guarded: int,
        pending: _Pending,
        counts: dict[str, int],
    ) -> None:
        """Let a wait serve the next few instructions too, unless that would hold back a load."""
        for earlier, use in pairwise(code[index : index + 1 + _LOOK_AHEAD]):
            if earlier.kinds & E.RAISES_A_COUNTER and earlier.writes:
                return
            if touched := (use.reads | use.writes) & guarded:
                self._require(use, touched, pending, counts)

    def _issue(self, use: Footprint, pending: _Pending) -> int:
        """Queue the events of an instruction, and return what they guard."""
        guarded = 0
        for counter, stream, results, sources in E.events(use, self.target):
            entry = results | sources << _READ_ONLY_SHIFT
            if isinstance(use.instruction, ClobberableLoad):
                entry |= _MEMORY
            streams, queue = pending.get(counter, (0, ()))
            if entry or queue:
                queue = (entry, *queue)
            if len(queue) > self.largest[counter] + 1:
                queue = (*queue[:-2], queue[-2] | queue[-1])
            pending[counter] = streams | stream, queue
            guarded |= entry
        return guarded


def _footprints(block: CodeBlock, target: Target) -> list[Footprint]:
    """The two additions after `s_getpc_b64` count bytes from it, so it takes their waits."""
    code = block.footprints(target)
    for index, use in enumerate(code):
        if use.instruction.name == "s_getpc_b64":
            use = code[index] = footprint_of(use.instruction, target)
            for addition in code[index + 1 : index + 3]:
                use.writes |= addition.reads | addition.writes
    return code


def _is_merged(instruction: Instruction, target: Target) -> bool:
    if split := target.chip.isa.counters.waits:
        return instruction.name in split
    registers = [operand for operand in instruction.operands if isinstance(operand, Register)]
    return instruction.name in _MERGED and all(register.first == NULL for register in registers)


def _guarded(pending: _Pending) -> int:
    bits = 0
    for _, queue in pending.values():
        for entry in queue:
            bits |= entry
    return bits


def _retire(pending: _Pending, counts: dict[str, int]) -> None:
    for counter, count in counts.items():
        streams, queue = pending[counter]
        if count == 0:
            del pending[counter]
        elif E.is_ordered(streams):
            pending[counter] = streams, queue[:count]


def _join(old: _Pending, new: _Pending) -> _Pending:
    joined = dict(old)
    for counter, (streams, queue) in new.items():
        old_streams, old_queue = old.get(counter, (0, ()))
        merged, younger = [], 0
        for first, second in zip_longest(old_queue, queue, fillvalue=0):
            merged.append((first | second) & ~younger)
            younger |= first | second
        while merged and not merged[-1]:
            merged.pop()
        joined[counter] = streams | old_streams, tuple(merged)
    return joined


def _carry_out(
    block: CodeBlock, plan: dict[int, dict[str, int]], target: Target
) -> list[Instruction]:
    code: list[Instruction] = []
    spare: dict[str, Instruction] = {}
    for index, instruction in enumerate([*block.instructions, None]):
        if (
            instruction
            and has_trait(instruction.name, Trait.WAIT)
            and _is_merged(instruction, target)
        ):
            spare[instruction.name] = instruction
            continue
        for wanted in waits_for(plan[index], target) if index in plan else ():
            wait = spare.pop(wanted.name, wanted)
            wait.operands = wanted.operands
            code.append(wait)
        if instruction:
            spare.clear()
            code.append(instruction)
    return code
