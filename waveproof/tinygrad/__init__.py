"""Check, prove and compile the kernels that tinygrad builds for AMD chips.

Importing this module does not import tinygrad. `install` does.
"""

from importlib import metadata

from waveproof._hook import Hook, UndecidedWarning, host_package

__all__ = ["Hook", "UndecidedWarning", "install"]

_RELEASES = ("0.14",)


def install(
    check: bool = True, verify: bool = False, compile: bool = False, *, timeout: float | None = None
) -> Hook:
    """Judge each object that tinygrad makes or takes from its cache, until the hook is removed.

    `check` judges legality, and `verify` holds the object against its IR as well. `compile` puts
    waveproof's code, with its proof, in the place of LLVM's. Those two need `DEV=AMD:LLVM`.

    A refuted kernel raises `VerificationError` from its compile, and any other that is not proved
    gives an `UndecidedWarning`. `timeout` limits each proof.
    """
    host_package("tinygrad", lambda tinygrad: _release(), _RELEASES)
    from waveproof.tinygrad._hook import TinygradHook

    return TinygradHook(check, verify, compile, timeout).install()


def _release() -> str:
    try:
        return metadata.version("tinygrad")
    except metadata.PackageNotFoundError:
        return "from a checkout that is not installed"
