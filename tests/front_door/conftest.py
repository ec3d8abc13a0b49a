import io
import shutil
import sys
from typing import NamedTuple

import pytest

import support
from waveproof._cli import execute

EXAMPLES = support.ROOT / "examples"


class Outcome(NamedTuple):
    code: int
    out: bytes
    err: str

    @property
    def text(self):
        return self.out.decode()


@pytest.fixture
def cli(tmp_path, monkeypatch, capsysbinary):
    """Runs a command line in this process, in a folder that holds a copy of the examples."""
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def call(line, *more, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        code = execute([*line.split(), *more])
        out, err = capsysbinary.readouterr()
        return Outcome(code, out, err.decode())

    return call


@pytest.fixture
def saxpy():
    return (EXAMPLES / "saxpy.ll").read_text()
