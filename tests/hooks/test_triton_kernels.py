"""Users' kernels against torch. WAVEPROOF_EVERY_CASE=1 runs each on every chip with either code."""

import os
import subprocess
import sys
from itertools import product

import pytest

pytest.importorskip("triton")
torch = pytest.importorskip("torch")

from support import ROOT
from support.triton_kernels import CASES
from waveproof.triton import install

SETTINGS = list(product(("gfx942", "gfx1100", "gfx1201"), ("triton", "ours")))
LAYERS = ("rms_norm", "layer_norm", "swiglu", "geglu", "softmax", "cross_entropy")


def spread(names):
    """Each name gets the next of the settings."""
    if os.environ.get("WAVEPROOF_EVERY_CASE"):
        return [(name, *setting) for name in names for setting in SETTINGS]
    return [(name, *SETTINGS[n % len(SETTINGS)]) for n, name in enumerate(names)]


def run(case, chip, code):
    torch.manual_seed(0)
    with install(chip, simulate=True, compile=code == "ours") as hook:
        case()
    assert {verdict.status for verdict in hook.verdicts} == {"proved"}


@pytest.mark.parametrize(("name", "chip", "code"), spread(CASES))
def test_kernel(name, chip, code):
    run(CASES[name], chip, code)


@pytest.mark.parametrize(("name", "chip", "code"), spread(LAYERS))
def test_liger_layer(name, chip, code):
    pytest.importorskip("liger_kernel")
    from support.liger_layers import compare

    run(lambda: compare(name), chip, code)


def test_the_example():
    printed = subprocess.check_output([sys.executable, ROOT / "examples" / "softmax.py"], text=True)
    assert printed.count("proved, and it matches torch") == 2
