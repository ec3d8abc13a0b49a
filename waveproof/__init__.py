"""An AMD GPU compiler backend that proves each compile.

The names listed here are the whole public interface. Submodules may change in any release.
"""

from waveproof._api import (
    Compiled,
    VerificationError,
    assemble,
    check,
    check_races,
    code_objects,
    compile,
    disassemble,
    read_metadata,
    run,
    validate,
)
from waveproof.specs.errors import Error
from waveproof.verify.check.verdict import Finding, KernelVerdict, Status, Verdict
from waveproof.verify.sim.local import Local

__version__ = "0.1.0"

__all__ = [
    "Compiled",
    "Error",
    "Finding",
    "KernelVerdict",
    "Local",
    "Status",
    "Verdict",
    "VerificationError",
    "assemble",
    "check",
    "check_races",
    "code_objects",
    "compile",
    "disassemble",
    "read_metadata",
    "run",
    "validate",
]
