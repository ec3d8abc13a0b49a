"""What tests share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests" / "cases"


def tool(name):
    """The path of a reference tool. Without it a test skips, except in CI, where it fails."""
    path = shutil.which(name)
    if path is None:
        reason = f"{name} is not installed"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return path


def spawn(line, **options):
    """The command line in a process of its own."""
    return subprocess.Popen([sys.executable, "-m", "waveproof", *line.split()], **options)
