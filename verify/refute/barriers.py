"""A rule about barriers that needs no correspondence between the code and the IR."""

from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import footprint
from waveproof.specs.gcn.timing.counters import show_waits
from waveproof.specs.gcn.timing.events import awaited
from waveproof.specs.ir.program import Barrier, Fence, Kernel, Scope, Statement
from waveproof.specs.objects.model import CodeObject
from waveproof.verify.check.legality.paths import follow
from waveproof.verify.check.legality.report import Report
from waveproof.verify.check.verdict import Finding, Status


def _releases_local_memory(statement: Statement | None) -> bool:
    """LLVM lets an annotation or a scope confine a fence to some address spaces."""
    if not isinstance(statement, Fence) or ("!mmra" in statement.source and not statement.is_local):
        return False
    return (
        statement.releases and statement.scope >= Scope.GROUP and "one-as" not in statement.source
    )


def unreleased_store(kernel: Kernel, code: CodeObject) -> Finding | None:
    """If the IR releases before each of its barriers, no LDS store may be pending at any."""
    loaded = code.kernels[kernel.name]
    released = [
        _releases_local_memory(previous) and not statement.is_split
        for block in kernel.blocks
        for previous, statement in zip((None, *block.statements), block.statements, strict=False)
        if isinstance(statement, Barrier)
    ]
    if not released or not all(released):
        return None
    report = Report(kernel.name, loaded.target, {})
    counter = loaded.target.chip.isa.counters.lds
    paths = follow(code, loaded, report)
    pending = {
        address: use.instruction
        for address, use in paths.code.items()
        if Trait.DATA_SHARE | Trait.STORE in use.traits
    }
    stack = list(pending)
    while stack:
        store = pending[address := stack.pop()]
        use = paths.code[address]
        if Trait.BARRIER in use.traits:
            message = (
                f"{report.cite(store)} may be pending at {report.cite(use.instruction)}, though the"
                f" IR releases it first; insert {show_waits({counter: 0}, loaded.target)} before"
                " the barrier"
            )
            return Finding(Status.REFUTED, "fence", message, kernel.name, address)
        if not (use.kinds & footprint.WAIT and counter in awaited(use.instruction, loaded.target)):
            following = [at for at in paths.successors[address] if at not in pending]
            pending.update(dict.fromkeys(following, store))
            stack += following
    return None
