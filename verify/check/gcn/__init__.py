"""Proving that a kernel's bytes do what its IR says. docs/proof.md states the theorem."""

from collections.abc import Callable
from dataclasses import replace

from waveproof.specs.errors import Error
from waveproof.specs.gcn.encoding.decode import decode
from waveproof.specs.gcn.encoding.syntax import show
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.ir.program import Kernel, Module
from waveproof.specs.objects.model import CodeObject
from waveproof.specs.witness import KernelWitness
from waveproof.verify.check import legality
from waveproof.verify.check.gcn import launch
from waveproof.verify.check.gcn.memory.variables import check_variables
from waveproof.verify.check.gcn.parts import Parts, kernel_parts
from waveproof.verify.check.gcn.proof import Proof
from waveproof.verify.check.refinement.banks import check_banks
from waveproof.verify.check.refinement.failure import Failure, Unprovable
from waveproof.verify.check.refinement.source import expanded
from waveproof.verify.check.verdict import Finding, KernelVerdict, Status

ARCHITECTURE = "amdgcn"

check_legality = legality.check_kernel


def learn(kernel: Kernel, code: CodeObject) -> None:
    loaded = code.kernels[kernel.name]
    loaded.has_source = True
    loaded.has_dynamic_lds, loaded.lacks_stack = kernel.has_dynamic_lds, kernel.lacks_stack
    if not kernel.callee:
        code.require_linked()
    elif not loaded.descriptor:
        loaded.is_called, loaded.is_shader = True, False
        features = kernel.features_on(code.chip.name) | loaded.target.settings
        loaded.target = replace(loaded.target, wave_size=code.chip.wave_size).with_features(
            features
        )


def check_kernel(
    kernel: Kernel,
    code: CodeObject,
    witness: KernelWitness | None,
    parts_of: Callable[[Kernel, CodeObject, KernelWitness], Parts] = kernel_parts,
) -> KernelVerdict:
    """The verdict holds only together with that of the legality check."""
    try:
        if witness is None:
            raise Failure("witness", "the code object has no witness for this kernel")
        kernel, assumed = expanded(kernel, witness.expansions)
        proof = Proof(parts_of(kernel, code, witness))
        proof.check()
        counts = proof.counts()
        if witness.banks:
            counts["bank choices"] = check_banks(witness, code.chip.has(Feature.SCALAR_FLOATS))
    except Failure as failure:
        return KernelVerdict(failure.status, findings=(finding_of(failure, kernel.name, code),))
    return KernelVerdict(Status.PROVED, (*proof.assumptions(), *assumed), (), counts)


def check_module(module: Module, code: CodeObject) -> KernelVerdict:
    """What no proof of one kernel covers: variables, formats of `printf`, and wave sizes."""
    try:
        notes = [Finding(Status.PROVED, "left-out", note) for note in check_variables(module, code)]
        if code.metadata.get("amdhsa.printf", []) != list(module.kernels[0].printf_formats):
            raise Unprovable("metadata", "amdhsa.printf does not have the IR's formats")
        overrides = launch.check_wave_size, launch.check_byte_floats
        assumed = [each for k in module.kernels for check in overrides for each in check(k, code)]
    except Failure as failure:
        finding = Finding(Status.UNKNOWN, failure.rule, failure.message)
        return KernelVerdict(Status.UNKNOWN, findings=(finding,))
    return KernelVerdict(Status.PROVED, tuple(assumed), tuple(notes))


def finding_of(failure: Failure, name: str, code: CodeObject) -> Finding:
    message, target = failure.message, code.kernels[name].target
    if failure.address in code.imports:  # its address is made up
        message = f"at a call of @{code.imports[failure.address]}: {message}"
        return Finding(failure.status, failure.rule, message, name)
    if failure.address is not None:
        try:
            place = f"`{show(decode(code.image, failure.address, target), target)}` at "
        except Error:
            place = "at "
        message = f"{place}{failure.address:#x}: {message}"
    return Finding(failure.status, failure.rule, message, name, failure.address)
