"""What tests share."""

import os
import shutil

import pytest


def tool(name):
    """The path of a reference tool. Without it a test skips, except in CI, where it fails."""
    path = shutil.which(name)
    if path is None:
        reason = f"{name} is not installed"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return path
