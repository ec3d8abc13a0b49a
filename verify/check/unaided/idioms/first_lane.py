"""Code that only a wave's first active lane runs, to do one atomic for all.

It is restated as code that all of them run, and whose vector results are then forgotten.
`combining` checks that just the first lane would enter it, and that its atomic serves all.
"""

from typing import NamedTuple

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import EXEC, EXECZ, SCC, VCCZ, Instruction, Register
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import footprint
from waveproof.specs.gcn.timing.footprint import Footprint, register_bits
from waveproof.verify.check.legality.paths import Paths
from waveproof.verify.check.unaided.activity import may_wake
from waveproof.verify.check.unaided.idioms.restating import havoc, predecessors, substitute

_MAX_LOOK_BACK = 32  # from a region, for the count of lower lanes that it tests
_SCC_BIT, _ABOUT_MASKS = 1 << SCC, footprint.EXEC_BITS | 1 << VCCZ | 1 << EXECZ
_OUT_OF_PLACE = (
    "lane",
    "movrel",
    "barrier",
    "setpc",
    "swappc",
    "s_call",
    "reg",
    "gpr_idx",
    "sendmsg",
)


class RegionEntry(NamedTuple):
    """The start of a single-lane region.

    `narrowing` is the instruction that would change exec. `saved` must equal exec before it.
    """

    narrowing: Instruction
    saved: int | None


class RegionExit(NamedTuple):
    """The code ends here. Next, exec gets the bits of `outer`, which must have all active lanes."""

    outer: int | None


def ranks_lanes(use: Footprint) -> bool:
    """With a constant mask it would give the lane's number, and a test of that is the IR's own."""
    inst = use.instruction
    return inst.name == "v_mbcnt_lo_u32_b32" and isinstance(inst.operands[1], Register)


def _may_be_atomic(use: Footprint) -> bool:
    """Those of LDS have no trait of their own."""
    is_plain = use.traits & (Trait.LOAD | Trait.STORE)
    return Trait.ATOMIC in use.traits or (Trait.DATA_SHARE in use.traits and not is_plain)


class SingleLaneRegions:
    """Finds and restates the regions that only the first active lane runs.

    Changes `paths`. A region is right only if some lane is active. `accesses` has the vector memory
    instructions of the code that it leads to.
    """

    def __init__(self, paths: Paths, target: Target) -> None:
        self.steps: dict[int, RegionEntry | RegionExit] = {}
        self.accesses: set[int] = set()
        self._paths, self._target = paths, target
        self._exec = Register("s", EXEC, target.mask_size)
        for address, use in list(paths.code.items()):
            if ranks_lanes(use):
                self._before = predecessors(paths)
                if narrowing := self._narrowing_after(address):
                    self._restate(narrowing)

    def _narrowing_after(self, address: int) -> Footprint | None:
        for _ in range(_MAX_LOOK_BACK):
            if len(following := self._paths.successors.get(address, ())) != 1:
                break
            use = self._paths.code[address := following[0]]
            if use.writes & footprint.EXEC_BITS:
                return None if may_wake(use, self._target) else use
        return None

    def _restate(self, narrowing: Footprint) -> None:
        paths, first = self._paths, narrowing.instruction
        if (found := self._body(first.address)) is None:
            return
        body, end = found
        if not any(map(_may_be_atomic, body)):
            return
        old = [first.address, *(use.instruction.address for use in body)]
        restored = self._restored(paths.code[end].instruction)
        is_own = restored is not None and set(self._before[end]) <= set(old)
        if restored is None and not self._ends_wave(end):
            return
        saves = (
            first.name in ("s_and_saveexec_b32", "s_and_saveexec_b64")
            and first.operands[0] == restored
        )
        guarded = register_bits([restored]) if is_own else 0
        if narrowing.writes & guarded and not saves:
            return
        if (inner := self._for_all_lanes(body, restored if is_own else None)) is None:
            return
        if is_own:
            # exec is again as it was, so the instruction that restores it only sets scc.
            inner[-1] = havoc(register_bits(inner[-1].operands) | _SCC_BIT)
            old.append(end)
            (end,) = paths.successors[end]
        entry = havoc(narrowing.writes & ~footprint.EXEC_BITS)
        addresses = substitute(paths, old, [entry, *inner], end, self._target)
        mask = None if restored is None else restored.first
        self.steps[addresses[0]] = RegionEntry(first, mask if is_own and not saves else None)
        self.steps[addresses[-1]] = RegionExit(None if is_own else mask)
        self.accesses.update(
            at for at in addresses if paths.code[at].kinds & (footprint.VMEM | footprint.DS)
        )

    def _body(self, start: int) -> tuple[list[Footprint], int] | None:
        """The straight run after `start`, and where it ends. With a lane, it is not skipped."""
        paths, skips = self._paths, set()
        body: list[Footprint] = []
        address = paths.successors[start][0]
        while len(self._before[address]) == 1 and (following := paths.successors[address]):
            use = paths.code[address]
            if use.writes & footprint.EXEC_BITS or self._ends_wave(address):
                break
            if use.instruction.name == "s_cbranch_execz":
                skips.add(following[0])
            elif len(following) != 1:
                return None
            body.append(use)
            address = following[-1]
        return (body, address) if skips <= {address} else None

    def _restored(self, inst: Instruction) -> Register | None:
        """The mask that `inst` adds to exec, if it does that."""
        if (
            inst.name == f"s_or_b{self._target.wave_size}"
            and inst.operands[:2] == (self._exec,) * 2
        ):
            mask = inst.operands[2]
            return mask if isinstance(mask, Register) and mask.first < EXEC else None
        return None

    def _ends_wave(self, address: int) -> bool:
        while self._paths.code[address].traits & (Trait.PAUSE | Trait.MESSAGE):
            (address,) = self._paths.successors[address]
        return self._paths.code[address].instruction.name == "s_endpgm"

    def _for_all_lanes(
        self, body: list[Footprint], saved: Register | None
    ) -> list[Instruction] | None:
        """None if scalar code could tell how many lanes run it, or if it changes `saved`."""
        found, by_lanes = [], 0
        for use in body:
            inst = use.instruction
            if inst.name in ("s_cbranch_execz", "s_branch"):
                continue
            if self._drops_elected(inst) and saved in (None, inst.operands[0]):
                found.append(havoc(use.writes))
                continue
            reads = register_bits(inst.operands)
            if use.kinds & (footprint.SALU | footprint.SMEM):
                reads |= use.reads
                if reads & by_lanes:
                    return None
                by_lanes &= ~use.writes
            else:
                by_lanes |= use.writes
            if reads & _ABOUT_MASKS or use.writes & register_bits([saved]):
                return None
            if any(word in inst.name for word in _OUT_OF_PLACE):
                return None
            found.append(inst)
        return [*found, havoc(by_lanes)]

    def _drops_elected(self, inst: Instruction) -> bool:
        """Whether it takes the active lane out of a mask. Adding exec to that undoes it."""
        is_xor = inst.name == f"s_xor_b{self._target.wave_size}"
        return is_xor and inst.operands[1:] == (self._exec, inst.operands[0])
