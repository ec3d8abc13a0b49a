"""Search every path for the sequences of `specs.gcn.timing.hazards`.

Each search starts at an instruction that can open a hazard, and goes forward until it has passed.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeVar

from waveproof.specs.gcn.encoding.remembering import MOST_REMEMBERED
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import SCC
from waveproof.specs.gcn.isa.instruction_set import InstructionSet
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing import hazards as H
from waveproof.specs.gcn.timing.citations import Citation
from waveproof.specs.gcn.timing.counters import capacities
from waveproof.specs.gcn.timing.events import awaited, events
from waveproof.specs.gcn.timing.footprint import Footprint, register_name
from waveproof.specs.gcn.timing.hazard_rows import FIXES, Limit, Pair
from waveproof.verify.check.legality.paths import Paths
from waveproof.verify.check.legality.report import Report
from waveproof.verify.check.legality.rereads import stale_reads
from waveproof.verify.check.legality.rules import CITATIONS, DOUBTS
from waveproof.verify.check.verdict import Status

Progress = TypeVar("Progress", bound=Hashable)

_LONGEST_CLAUSE = 64


class _Violation(NamedTuple):
    """`detail` is the cause with the name of a register, where that helps."""

    cause: str
    citation: Citation
    first: Footprint
    then: Footprint
    fix: int
    lacking: int = 1
    detail: str = ""


_Sides = dict[Pair, int]  # rows, each with what an instruction contests in it
_NO_ROWS: _Sides = {}
_DOUBTS_ON_THE_WAY = {DOUBTS[each][0]: each for each in ("salu-between", "matrix-between")}


@dataclass(eq=False, slots=True)
class _Role:
    """The rows in which an instruction is `first`, and those in which it is `then`."""

    opens: _Sides
    closes: _Sides


@lru_cache(MOST_REMEMBERED)
def _role(use: Footprint, isa: InstructionSet) -> _Role:
    opens, closes = H.roles(use.instruction.name, use.kinds, isa)
    return _Role(
        {pair: contested for pair in opens if (contested := pair.first.contests(use))} or _NO_ROWS,
        {pair: contested for pair in closes if (contested := pair.then.contests(use))} or _NO_ROWS,
    )


@lru_cache(MOST_REMEMBERED)
def _advanced(
    limits: tuple[Limit, ...], between: tuple[int, ...], kinds: int, states: int
) -> tuple[int, ...]:
    """The progress after one more instruction, or none once a limit is reached."""
    steps = zip(limits, between, strict=True)
    further = tuple(count + states * bool(kinds & limit.kinds) for limit, count in steps)
    is_over = any(count >= limit.distance for limit, count in zip(limits, further, strict=True))
    return () if is_over else further


def check_hazards(paths: Paths, target: Target, report: Report) -> None:
    checker = _HazardChecker(paths, target, report)
    code, releases = list(paths.code.values()), False
    checker.pairs()
    for use in code:
        if use.kinds & F.MESSAGE and H.releases_vgprs(use, target):
            checker.released_vgprs(use)
            releases = True
        elif (name := use.instruction.name) == "s_trap" and H.is_ignored_trap(use, target):
            checker.ignored_trap(use)
        elif name == "s_clause" and target.has(Feature.UNMIXED_CLAUSES):
            checker.clause(use)
        elif name == "s_barrier_signal_isfirst":
            checker.late_scc(use)
    if releases:
        checker.released_scratch()
    if target.may_replay:
        checker.replayed_runs()
    if H.has_wave64_hazards(target):
        checker.mask_writes()
        for use in code:
            if use.kinds & F.VALU and use.writes & F.VECTORS:
                checker.partial_forwarding(use)
    if target.has(Feature.SCALAR_REREAD_BUG):
        checker.rereads()
    checker.finish()


class _HazardChecker:
    def __init__(self, paths: Paths, target: Target, report: Report) -> None:
        self.paths = paths
        self.target = target
        self.report = report
        # For each instruction, rule and standing: the case that lacks the most wait states.
        self.worst: dict[tuple[int, str, bool], _Violation] = {}

    def finish(self) -> None:
        cite = self.report.cite
        for (address, rule, is_firm), found in sorted(self.worst.items()):
            firm = self.worst.get((address, rule, True))
            if not is_firm and firm and firm.lacking >= found.lacking:
                continue
            fillers = H.no_ops(found.lacking) if found.fix == F.ANY else [F.depctr(found.fix)]
            remedy = FIXES.get(found.fix) or " and ".join(map(self.report.text, fillers))
            both = f"{cite(found.first.instruction)}, then {cite(found.then.instruction)}"
            message = f"{found.detail or found.cause}: {both}; insert {remedy} before the second"
            if rule == "xnack-replay" and self.target.xnack is None:
                message += ", or give `--mattr -xnack` if it runs only with XNACK off"
            self.report.broken(rule, message, address, found.citation, found.cause)

    def _found(self, rule: str, found: _Violation) -> None:
        key = found.then.instruction.address, rule, found.citation.is_firm
        if key not in self.worst or self.worst[key].lacking < found.lacking:
            self.worst[key] = found

    def _search(
        self,
        start: Footprint,
        progress: Progress,
        visit: Callable[[Footprint, Progress], Iterable[Progress]],
        seen: set[tuple[int, Progress]] | None = None,
    ) -> None:
        """Visit what follows `start`. A visit gives each way in which the search goes on."""
        code, successors = self.paths.code, self.paths.successors
        seen = set() if seen is None else seen
        stack = [(start.instruction.address, progress)]
        while stack:
            address, progress = stack.pop()
            for following in successors[address]:
                if (following, progress) not in seen:
                    seen.add((following, progress))
                    for further in visit(code[following], progress):
                        stack.append((following, further))

    def pairs(self) -> None:
        isa, code = self.target.chip.isa, self.paths.code
        found = [_role(use.original or use, isa) for use in code.values()]
        distinct = set(found)
        at_stake: _Sides = {}  # for any second side in this code
        for each in distinct:
            for pair, contested in each.closes.items():
                at_stake[pair] = at_stake.get(pair, 0) | contested
        opening = {
            each: opens
            for each in (distinct if at_stake else ())
            if (opens := [row for row in each.opens.items() if row[1] & at_stake.get(row[0], 0)])
        }
        role_at = dict(zip(code, found, strict=True)) if opening else {}
        for address, each in role_at.items():
            for pair, contested in opening.get(each, ()):
                for following, between in self._window(address, pair.limits):
                    if clash := role_at[following].closes.get(pair, 0) & contested:
                        self._met(pair, code[address], code[following], between, clash)

    def _window(self, first: int, limits: tuple[Limit, ...]) -> list[tuple[int, tuple[int, ...]]]:
        """Each address that can follow before a limit is reached, with the progress to each."""
        code, successors = self.paths.code, self.paths.successors
        window = [(following, (0,) * len(limits)) for following in successors[first]]
        seen = set(window)
        for address, between in window:  # it grows meanwhile
            use = code[address]
            further = _advanced(limits, between, use.kinds, H.wait_states(use))
            for following in successors[address] if further else ():
                if (step := (following, further)) not in seen:
                    seen.add(step)
                    window.append(step)
        return window

    def _met(
        self, pair: Pair, first: Footprint, then: Footprint, between: tuple[int, ...], clash: int
    ) -> None:
        if pair.excused and pair.excused(first, then, between):
            return
        cause, citation = pair.grounds(first, then, clash)
        if citation.is_firm and (doubt := self._doubt_on_the_way(pair, first, then, clash)):
            _, case, citation = DOUBTS[doubt]
            cause = f"{cause}, where {case}"
        lacking = pair.limits[0].distance - between[0]
        self._found(pair.name, _Violation(cause, citation, first, then, pair.fix, lacking))

    def _doubt_on_the_way(self, pair: Pair, first: Footprint, then: Footprint, clash: int) -> str:
        """The doubt, if on every path that is too short something else stands between the two."""
        passes = pair.passes if pair.passes and pair.passes(first) else None
        doubt = "busy-unit" if passes else _DOUBTS_ON_THE_WAY.get(pair.name)
        if doubt is None:
            return ""
        reached = []
        # The wait states so far, those after which the unit is free, and what is still at stake.
        Stage = tuple[int, int, int]

        def visit(use: Footprint, stage: Stage) -> Iterator[Stage]:
            elapsed, free, stake = stage
            if use is then:
                reached.append(use)
            if passes and passes(use):
                elapsed = max(elapsed, free)
                free = elapsed + passes(use)
            if use.kinds & F.SALU:
                stake &= ~(use.reads & use.writes)
            elif doubt == "matrix-between" and Trait.MATRIX in use.traits:
                stake &= ~use.writes
            elapsed += H.wait_states(use)
            if stake and elapsed < pair.limits[0].distance:
                yield elapsed, free, stake

        self._search(first, (0, passes(first) - 1 if passes else 0, clash), visit)
        return "" if reached else doubt

    def released_vgprs(self, release: Footprint) -> None:
        def visit(use: Footprint, _: None) -> Iterator[None]:
            if not (use.reads | use.writes) & F.VECTORS:
                yield None
                return
            user, message = self.report.cite(use.instruction), self.report.cite(release.instruction)
            text = f"{user} uses a VGPR after {message}; move the message to just before `s_endpgm`"
            self.report.add("vgprs-released", text, use.instruction.address)

        self._search(release, None, visit)

    def released_scratch(self) -> None:
        """The progress is the number of younger stores, which finish later."""
        target, cite = self.target, self.report.cite
        counter = target.chip.isa.counters.vector_store
        full = capacities(target)[counter]

        def visit(use: Footprint, younger: int) -> Iterator[int]:
            if use.kinds & F.MESSAGE and H.releases_vgprs(use, target):
                text = (
                    f"{cite(use.instruction)} frees the scratch memory while "
                    f"{cite(store.instruction)} may still be pending; remove the message"
                )
                self.report.add("scratch-released", text, use.instruction.address)
            elif use.kinds & F.WAIT:
                if awaited(use.instruction, target).get(counter, full) > younger:
                    yield younger
            elif younger < full:
                yield younger + any(each.counter == counter for each in events(use, target))

        seen: set[tuple[int, int]] = set()
        for store in self.paths.of_kind(F.SCRATCH):
            if store.kinds & F.STORES:
                self._search(store, 0, visit, seen)

    def late_scc(self, signal: Footprint) -> None:
        """Whether the wave was the first comes back from the barrier, and counts as a message."""
        target, cite = self.target, self.report.cite
        wait, counter = target.chip.isa.barrier.instructions[-1], target.chip.isa.counters.message

        def visit(use: Footprint, _: None) -> Iterator[None]:
            instruction = use.instruction
            if use.traits & (Trait.READS_SCC | Trait.WRITES_SCC) or use.reads >> SCC & 1:
                text = (
                    f"{cite(instruction)} uses scc while {cite(signal.instruction)} may still "
                    f"set it; move it after `{wait}`"
                )
                self.report.add("scc-before-barrier", text, instruction.address)
            elif instruction.name != wait and awaited(instruction, target).get(counter) != 0:
                yield None

        self._search(signal, None, visit)

    def clause(self, start: Footprint) -> None:
        """A member that is not allowed ends the search, so it never meets a branch."""
        wanted, last = None, start
        for _ in range(F.immediate(start.instruction) % _LONGEST_CLAUSE + 1):
            member = self.paths.code.get(last.instruction.address + last.instruction.size)
            if member is None or member.instruction.name == "s_trap":
                return
            found, last = H.clause_type(member), member
            wanted = wanted or found
            if not wanted or (found != wanted and not H.suits_any_clause(member)):
                both = map(self.report.cite, (member.instruction, start.instruction))
                text = "{} cannot be in the clause of {}; shorten the clause".format(*both)
                return self.report.add("clause-contents", text, member.instruction.address)

    def ignored_trap(self, trap: Footprint) -> None:
        """Code that has more work after a trap may be meant to go on, as Triton's assertions do."""
        cause = f"{self.report.cite(trap.instruction)} may do nothing on this chip"
        address, fix = trap.instruction.address, "send an interrupt and halt after it"

        def visit(use: Footprint, _: None) -> Iterator[None]:
            if use.instruction.name == "s_endpgm":
                self.report.add("trap-ignored", f"{cause}, and the wave then ends; {fix}", address)
            elif use.traits & (Trait.BARRIER | Trait.STORE | Trait.ATOMIC):
                text = f"{cause}, and the wave then goes on; {fix}"
                if self.report.has_source:
                    self.report.add("trap-ignored", text, address, Status.UNKNOWN)
                else:
                    self.report.suspect("trap-ignored", text, address, "the trap may be reached")
            elif use.instruction.name != "s_sethalt":
                yield None

        self._search(trap, None, visit)

    def replayed_runs(self) -> None:
        """Only a branch, which ends a run, has a successor other than the next instruction."""
        run: list[Footprint] = []
        reads = writes = 0
        for address, use in self.paths.code.items():
            kind = use.kinds & H.REPLAYED_RUNS
            last = run[-1].instruction if run else None
            if last and not (run[-1].kinds & kind and last.address + last.size == address):
                run, reads, writes = [], 0, 0
            if not kind:
                continue
            reads |= use.reads
            clash = reads & (writes | use.writes)
            clash &= -clash  # one register, so that the finding cites a user of the one it names
            if writes and (clash or use.kinds & F.STORES):
                cause, detail = "a store joins a run of loads that a page fault may replay", ""
                if clash:
                    cause = "a replay of this run would find a source overwritten"
                    detail = cause.replace("a source", register_name(clash))
                involved = (member for member in run if (member.reads | member.writes) & clash)
                first, citation = next(involved, run[-1]), CITATIONS["xnack-replay"]
                found = _Violation(cause, citation, first, use, F.ANY, detail=detail)
                self._found("xnack-replay", found)
                run, reads, writes = [], use.reads, 0
            run.append(use)
            writes |= use.writes

    def partial_forwarding(self, first: Footprint) -> None:
        # What is left of the first result; whether exec has changed; the second result; and
        # the VALUs since the last of the two.
        Stage = tuple[int, bool, int, int]

        def visit(use: Footprint, stage: Stage) -> Iterator[Stage]:
            earlier, switched, later, valus = stage
            if use.kinds & F.DRAINS_VALU:
                return
            if not use.kinds & F.VALU:
                switches = bool(use.kinds & F.SALU and use.writes & F.EXEC_BITS)
                yield earlier, switched or switches, later, valus
                return
            if use.reads & earlier and use.reads & later:
                cause = "a VALU instruction reads results from both sides of a change of exec"
                citation = CITATIONS["partial-forwarding"]
                if _vector_sources(use) < 2:
                    _, case, citation = DOUBTS["one-operand"]
                    cause = f"{cause}, where {case}"
                found = _Violation(cause, citation, first, use, F.VA_VDST)
                self._found("partial-forwarding", found)
            if not (earlier := earlier & ~use.writes):
                return
            if later:
                if valus < H.VALUS_BEFORE_READ and later & ~use.writes:
                    yield earlier, True, later & ~use.writes, valus + 1
                return
            if switched and use.writes & F.VECTORS:
                yield earlier, True, use.writes & F.VECTORS, 0
            if valus < H.VALUS_BETWEEN_WRITES:
                yield earlier, switched, 0, valus + 1

        self._search(first, (first.writes & F.VECTORS, False, 0, 0), visit)

    def rereads(self) -> None:
        reads = stale_reads(self.paths, self.target.wave_size)
        for writer, reader, wait, register, is_doubtful in reads:
            cause = "an SGPR is read soon after a write, and the VALU has read its pair before"
            citation = CITATIONS["sgpr-reread"]
            if is_doubtful:
                _, case, citation = DOUBTS["much-between"]
                cause = f"{cause}, where {case}"
            detail = cause.replace("an SGPR", register_name(register))
            self._found("sgpr-reread", _Violation(cause, citation, writer, reader, wait, 1, detail))

    def mask_writes(self) -> None:
        """The progress is the SGPRs at stake and, once they are written, the wait they need."""
        writers: dict[tuple[int, int], tuple[Footprint, int, int]] = {}

        def find_writers(use: Footprint, mask: int) -> Iterator[int]:
            for wait, written in H.mask_write_waits(use):
                if written & mask:
                    writers[use.instruction.address, written & mask] = use, wait, written & mask
            if mask & ~use.writes:
                yield mask & ~use.writes

        seen_masks: set[tuple[int, int]] = set()
        for use in self.paths.code.values():
            if mask := H.mask_read(use):
                self._search(use, mask, find_writers, seen_masks)

        def find_readers(use: Footprint, stake: tuple[int, int]) -> Iterator[tuple[int, int]]:
            wait, written = stake
            if use.kinds & (F.SALU | F.VALU) and use.reads & written:
                cause = "an SGPR was a lane mask, and is read soon after a write"
                detail = cause.replace("an SGPR", register_name(written))
                found = _Violation(cause, CITATIONS["mask-write"], writer, use, wait, detail=detail)
                self._found("mask-write", found)
            elif not use.kinds & wait:
                yield stake

        seen_stakes: set[tuple[int, tuple[int, int]]] = set()
        for writer, wait, written in writers.values():
            self._search(writer, (wait, written), find_readers, seen_stakes)


def _vector_sources(use: Footprint) -> int:
    """How many different operands in VGPRs a VALU instruction reads."""
    has_result = use.writes & F.VECTORS and Trait.ACCUMULATES not in use.traits
    sources = use.instruction.operands[bool(has_result) :]
    return len({F.register_bits([each]) & F.VECTORS for each in sources} - {0})
