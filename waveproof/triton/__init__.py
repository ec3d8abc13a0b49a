"""Check, prove, compile and simulate the kernels that Triton builds for AMD chips.

Importing this module does not import Triton. `install` does.
"""

from waveproof._hook import Hook, UndecidedWarning, host_package
from waveproof.specs.errors import Error

__all__ = ["Hook", "UndecidedWarning", "install"]

_RELEASES = ("3.6", "3.9")


def install(
    mcpu: str | None = None,
    check: bool = True,
    verify: bool = False,
    compile: bool = False,
    simulate: bool = False,
    races: bool = False,
    *,
    timeout: float | None = None,
    max_steps: int | None = None,
) -> Hook:
    """Judge each object that Triton makes or takes from its cache, until the hook is removed.

    `check` judges legality, and `verify` holds the object against its IR as well. `compile` puts
    waveproof's code, with its proof, in the place of Triton's. `simulate` runs each launch on CPU
    tensors, as the chip `mcpu` would, and with `races` it looks for data races too.

    A refuted kernel raises `VerificationError` from its compile, and any other that is not proved
    gives an `UndecidedWarning`. `timeout` limits each proof, and `max_steps` each wave.
    """
    if simulate and not mcpu:
        raise Error('simulate=True needs a chip, as in install("gfx942", simulate=True)')
    if races and not simulate:
        raise Error("races=True needs simulate=True, since races are found as a launch runs")
    host_package("triton", lambda triton: triton.__version__, _RELEASES)
    from waveproof.triton._hook import Settings, TritonHook

    settings = Settings(mcpu, check, verify, compile, simulate, races, timeout, max_steps)
    return TritonHook(settings).install()
