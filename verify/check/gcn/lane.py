"""One lane's state on one path of the machine, and the rule that relates it to other lanes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from waveproof.specs.gcn.isa.instruction import NULL, Register
from waveproof.specs.ir import inputs
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.operations import OPERATIONS
from waveproof.specs.witness import Location
from waveproof.verify.check.gcn.registers import Registers
from waveproof.verify.check.refinement.facts import NO_FACTS, Facts
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.memory import LaneEvent


class Lockstep:
    """What a lane has in common with all other active lanes, while exec is as it was at the cut.

    They all started from the same cut and ran the same instructions, so the same terms describe
    their registers, each under its own values of the roots. A term that a scalar cell holds
    therefore has one value in all of them. No uniformity analysis of the IR is trusted.
    """

    def __init__(self, shared: set[Term]) -> None:
        self.shared = shared
        self.within_exec: set[int] = set()  # masks that have no bit for an inactive lane
        self.epoch = object()  # the same for as long as the same lanes are active

    def copy(self) -> Lockstep:
        other = Lockstep(set(self.shared))
        other.within_exec, other.epoch = set(self.within_exec), self.epoch
        return other

    def share(self, term: Term) -> None:
        """`term` is in a scalar cell."""
        self.shared.add(term)
        if term.op in ("concat", "zext", "sext"):
            self.shared.update(term.args)
        elif term.op == "ite":
            condition, then, otherwise = term.args
            if then.op == otherwise.op == "const" and then is not otherwise:
                self.shared.add(condition)

    def is_uniform(self, term: Term) -> bool:
        seen, stack = {term}, [term]
        while stack:
            term = stack.pop()
            if self._is_shared(term) or (term.op == "var" and inputs.is_uniform(term)):
                continue
            if term.op == "var" or OPERATIONS[term.op].loose:
                return False
            stack += [arg for arg in term.args if arg not in seen]
            seen.update(term.args)
        return True

    def _is_shared(self, term: Term) -> bool:
        """Wide values are held a word at a time."""
        if term in self.shared:
            return True
        whole, low = (term.args[0], term.value) if term.op == "extract" else (term, 0)
        return whole.width > 32 and all(
            T.extract(whole, word, min(32, whole.width - word)) in self.shared
            for word in range(low & -32, low + term.width, 32)
        )


@dataclass
class Lane:
    """The lane is about to run the instruction at `address`.

    `trail` has the instructions that it ran while active, and `passed` the barriers and cuts that
    the wave passed while it was not, from when it had `events_before_passing` events.
    """

    address: int
    registers: Registers
    lockstep: Lockstep | None
    facts: Facts = NO_FACTS
    trail: list[int] = field(default_factory=list)
    events: list[LaneEvent] = field(default_factory=list)
    passed: dict[int, None] = field(default_factory=dict)
    events_before_passing: int | None = None
    parked_at: tuple[int, ...] = ()
    doubt: str = ""  # the first hint that was not shown, for the message if the proof fails

    def fork(self, *conditions: Term) -> Lane:
        return replace(
            self,
            registers=self.registers.copy(),
            lockstep=self.lockstep and self.lockstep.copy(),
            facts=self.facts.also(*conditions),
            trail=list(self.trail),
            events=list(self.events),
            passed=dict(self.passed),
        )

    def word(self, register: Register) -> Term:
        if (register.file, register.first) == ("s", NULL):
            return T.const(0, 32)
        return self.registers.read(Location(register.file, register.first))

    def explain(self, failure: Failure) -> Failure:
        """`failure` with its likely cause, and with an address."""
        if self.doubt:
            failure.message += f"; earlier, {self.doubt}"
        if failure.address is None:
            failure.address = self.address
        return failure
