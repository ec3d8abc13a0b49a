"""Check a kernel's bytes against the rules that a functional simulator does not show.

Only operands are needed, so the check covers instructions whose meaning is not modelled. It shares
the tables of `specs.gcn` with the compiler, and none of the passes that insert waits and no-ops.
"""

from dataclasses import replace
from functools import cache

from waveproof.specs.assumptions import assumption
from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.objects.model import CodeObject, LoadedKernel
from waveproof.verify.check.legality.hazards import check_hazards
from waveproof.verify.check.legality.lds_order import check_lds_order, fills_lds
from waveproof.verify.check.legality.operands import check_operands
from waveproof.verify.check.legality.paths import Paths, follow
from waveproof.verify.check.legality.report import Places, Report
from waveproof.verify.check.legality.resources import check_resources
from waveproof.verify.check.legality.waits import check_waits
from waveproof.verify.check.verdict import KernelVerdict, Standing, Status, Tier, worst


def check_kernel(code: CodeObject, name: str, places: Places | None = None) -> KernelVerdict:
    """A disputed rule gives a warning here. `verdict.ruled` settles what becomes of it."""
    kernel = replace(code.kernels[name], target=_interned(code.kernels[name].target))
    target = kernel.target
    report = Report(name, target, {} if places is None else places, kernel.has_source)
    paths = _check_from(code, kernel, report)
    if (entry := hsa.preloading_entry(kernel)) != kernel.entry:
        size = max(kernel.size - hsa.PRELOADING_PROLOGUE, 0)
        second = _check_from(code, replace(kernel, entry=entry, size=size), report)
        paths.code |= second.code
        paths.calls |= second.calls
    findings = tuple(report.findings)
    status = worst([Status.PROVED, *(finding.status for finding in findings)])
    counts = {"legality_instructions": len(paths.code)}
    assumed = [*_assumptions(paths, kernel), *report.assumptions]
    assumed += () if kernel.has_source else report.left_to_refinement
    tiers = (Tier.CORE, Tier.GCN, *[Tier.PAL] * kernel.is_shader)
    return KernelVerdict(status, tuple(assumed), findings, counts, tiers)


@cache
def _interned(target: Target) -> Target:
    """Targets are keys of what is remembered for each encoding, and are slow to compare."""
    return target


def _check_from(code: CodeObject, kernel: LoadedKernel, report: Report) -> Paths:
    target = kernel.target
    paths = follow(code, kernel, report)
    check_waits(paths, target, report, watches_lds=not kernel.has_source)
    if any(finding.standing == Standing.POSSIBLE for finding in report.findings):
        check_lds_order(paths, kernel, report)
    if any(use.kinds & F.STORES or fills_lds(use) for use in paths.of_kind(F.STORES | F.VMEM)):
        report.left_to_refinement[assumption("memory-order")] = None
    check_hazards(paths, target, report)
    check_operands(paths, target, report)
    if target.chip.isa.barrier.is_split:
        from waveproof.verify.check.legality.barriers import check_halves

        check_halves(paths, kernel, report)
    if kernel.descriptor:
        check_resources(paths, kernel, report)
    elif kernel.is_shader and target.has(Feature.UNMODELLED_GRAPHICS):
        message = f"the shaders of {target.chip.name} are not modelled"
        report.add("unmodelled", message, status=Status.UNKNOWN)
    elif kernel.is_shader:
        from waveproof.verify.check.legality.shaders import check_shader

        check_shader(paths, code, kernel, report)
    elif not kernel.is_called:
        report.note("no-descriptor", "with no descriptor, registers and memory sizes go unchecked")
    return paths


def _assumptions(paths: Paths, kernel: LoadedKernel) -> tuple[str, ...]:
    names = {use.instruction.name for use in paths.code.values()}
    conditions = {
        assumption("callee"): paths.calls,
        assumption("caller"): paths.returns and not kernel.is_called,
        assumption("vskip"): "s_setvskip" in names,
        assumption("indexed"): any(
            has_trait(name, Trait.INDEXED) or name == "s_set_gpr_idx_on" for name in names
        ),
    }
    return tuple(filter(conditions.get, conditions))
