"""A barrier in two halves: each wave must signal and wait by turns."""

from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.meaning.control import names_group_barrier
from waveproof.specs.objects.model import LoadedKernel
from waveproof.verify.check.legality.paths import Paths
from waveproof.verify.check.legality.report import Report
from waveproof.verify.check.verdict import Status

_FAULTS = {
    False: "waits for a barrier that this wave has not signalled; put a signal before it",
    True: "signals again before this wave has waited; put a wait between the two",
}


def check_halves(paths: Paths, kernel: LoadedKernel, report: Report) -> None:
    """A wave may end after a signal. In a group of one wave both halves do nothing."""
    wait = kernel.target.chip.isa.barrier.instructions[-1]
    signals: dict[int, bool] = {}  # for each half, whether it is the first
    for address, use in paths.code.items():
        if use.traits & (Trait.BARRIER | Trait.NAMED_BARRIER) or use.instruction.name == wait:
            if Trait.NAMED_BARRIER in use.traits or not names_group_barrier(use.instruction):
                message = f"the barrier of {report.cite(use.instruction)} is not modelled"
                return report.add("unmodelled", message, address, Status.UNKNOWN)
            signals[address] = Trait.BARRIER in use.traits
    largest = kernel.metadata.get(".max_flat_workgroup_size")
    if not signals or (largest and largest <= kernel.target.wave_size):
        return
    seen, stack = {(paths.entry, False)}, [(paths.entry, False)]
    while stack:
        address, has_signalled = stack.pop()
        after = signals.get(address, has_signalled)
        new = {(following, after) for following in paths.successors[address]} - seen
        seen |= new
        stack += new
    for address, is_signal in signals.items():
        if (address, is_signal) in seen:
            message = f"{report.cite(paths.code[address].instruction)} {_FAULTS[is_signal]}"
            if (address, not is_signal) in seen or paths.returns:
                report.suspect("barrier-halves", message, address, "some paths are unbalanced")
            else:
                report.add("barrier-halves", message, address)
