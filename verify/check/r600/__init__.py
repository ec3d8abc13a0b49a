"""Proving that Evergreen or Cayman bytes do what the IR says.

The proof follows one lane, whose way through the branch stack `specs.r600.nesting` gives. From
the cut of each block the lane must carry out the block's statements, and then reach the cut of
the successor that the IR takes, with the registers that this cut lists. By induction it has the
work-item's effects on memory, and no others. The verdict holds only together with legality.
"""

from waveproof.specs.errors import Error
from waveproof.specs.ir.program import Kernel, Module
from waveproof.specs.r600.program import CodeObject, parameters_of
from waveproof.specs.witness import KernelWitness
from waveproof.verify.check.r600 import legality
from waveproof.verify.check.r600.proof import R600Proof
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.verdict import Finding, KernelVerdict, Status

ARCHITECTURE = "r600"

check_legality = legality.check_kernel


def learn(kernel: Kernel, code: CodeObject) -> None:
    code.kernels[kernel.name].parameters = parameters_of(kernel.arguments)


def check_module(module: Module, code: CodeObject) -> KernelVerdict:
    """R600 has no variables that kernels share or that the host can find."""
    return KernelVerdict(Status.PROVED)


def check_kernel(kernel: Kernel, code: CodeObject, witness: KernelWitness | None) -> KernelVerdict:
    try:
        if witness is None:
            raise Failure("witness", "R600 code is proved only with a witness, and this has none")
        proof = R600Proof(kernel, code, witness)
        proof.check()
    except Failure as failure:
        finding = Finding(
            failure.status, failure.rule, failure.message, kernel.name, failure.address
        )
        return KernelVerdict(failure.status, findings=(finding,))
    except Error as error:
        finding = Finding(Status.UNKNOWN, "unsupported", str(error), kernel.name)
        return KernelVerdict(Status.UNKNOWN, findings=(finding,))
    return KernelVerdict(Status.PROVED, proof.assumptions(), (), dict(proof.context.prover.counts))
