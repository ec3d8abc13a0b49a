"""An AMD GPU compiler backend that proves each compile.

The names listed here are the whole public interface. Submodules may change in any release.
"""

from typing import TYPE_CHECKING

from waveproof._api import (
    Compiled,
    VerificationError,
    assemble,
    check,
    compile,
    disassemble,
    read_metadata,
    run,
    validate,
)
from waveproof.specs.errors import Error
from waveproof.verify.verdict import Finding, KernelVerdict, Status, Verdict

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
    "compile",
    "disassemble",
    "read_metadata",
    "run",
    "validate",
]

if TYPE_CHECKING:
    from waveproof.verify.sim.launch import Local
else:

    def __getattr__(name: str) -> type:
        # The simulator imports NumPy, which would double the start-up time of a compile.
        if name == "Local":
            from waveproof.verify.sim.launch import Local

            return Local
        raise AttributeError(f"module 'waveproof' has no attribute {name!r}")
