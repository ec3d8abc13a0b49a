"""A launch of Triton's, carried out in the simulator."""

import linecache
import math
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from waveproof._api import VerificationError
from waveproof._driver import load
from waveproof._launch import race_verdict
from waveproof.specs.errors import Error
from waveproof.specs.objects.source_lines import SourceLine, SourceLines
from waveproof.triton._arguments import kernel_arguments
from waveproof.triton._ir import WitnessLines
from waveproof.verify.check.verdict import Finding, Status
from waveproof.verify.sim.gcn.steps import PreparedCode
from waveproof.verify.sim.launch import MAX_STEPS
from waveproof.verify.sim.local import Local


class LaunchOptions(NamedTuple):
    simulate: bool
    races: bool
    max_steps: int | None


class LoadedKernel:
    """Stands for a module on the device. Its instructions are decoded once, for all launches."""

    def __init__(self, name: str, binary: bytes, ir: str | None) -> None:
        self.name, self._loaded = name, load(binary, None)
        code = self._loaded.code
        self.metadata: Mapping[str, Any] = code.kernels[name].metadata
        is_ours = code.witness is not None
        self._lines = (
            WitnessLines(ir, self._loaded, name) if ir and is_ours else SourceLines(binary)
        )
        self._steps = PreparedCode(code, code.kernels[name], self._locate)
        self._named: dict[SourceLine, None] = {}

    def _locate(self, address: int) -> str:
        if line := self._lines.at(address):
            self._named[line] = None
        return str(line or "")

    def run(self, *launch: Any, races: bool, **options: Any) -> None:
        """An error quotes each line of Python that its message names, and a failed assertion."""
        self._named.clear()
        found: list[Finding] = []
        complaints: list[str] = []

        def printer(text: str, is_error: bool) -> None:
            (sys.stderr if is_error else sys.stdout).write(text)
            if is_error:
                complaints.append(text.strip())

        options |= {"printer": printer, "on_race": found.append if races else None}
        try:
            self._loaded.run(self.name, *launch, prepared=self._steps, **options)
            if (verdict := race_verdict(self.name, found)).status == Status.REFUTED:
                raise VerificationError(verdict)
        except Error as error:
            quotes = [_quoted(line) for line in self._named if f"({line})" in str(error)]
            error.args = ("\n".join((str(error), *quotes, *complaints[-1:])),)
            raise error.with_traceback(None) from None


def _quoted(line: SourceLine) -> str:
    text = linecache.getline(line.path, line.number).strip()
    return f'  File "{line.path}", line {line.number}' + f"\n    {text}" * bool(text)


class Launcher:
    """`count` is told of the instructions that waves run."""

    def __init__(
        self,
        signature: Mapping[Any, Any],
        metadata: Any,
        options: LaunchOptions,
        count: Callable[[int], None],
    ) -> None:
        self._signature, self._metadata = signature, metadata
        self._options, self._count = options, count

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: object,
        kernel: LoadedKernel,
        packed_metadata: object,
        description: object,
        on_enter: Callable[[object], None] | None,
        on_exit: Callable[[object], None] | None,
        *args: Any,
    ) -> None:
        if not self._options.simulate:
            cause = "Triton has no GPU, and the hook was installed without simulate=True"
            warnings.warn(f"{kernel.name} was compiled but not run: {cause}", stacklevel=1)
            return
        if on_enter:
            on_enter(description)
        if x and y and z:
            self._run(kernel, (int(x), int(y), int(z)), args)
        if on_exit:
            on_exit(description)

    def _run(self, kernel: LoadedKernel, grid: tuple[int, int, int], args: Sequence[Any]) -> None:
        metadata, options = self._metadata, self._options
        given, reachable = kernel_arguments(self._signature, args)
        sizes = (getattr(metadata, f"{use}_scratch_size", 0) for use in ("global", "profile"))
        scratch = [np.zeros(size * math.prod(grid), np.uint8) if size else None for size in sizes]
        items = metadata.num_warps * metadata.warp_size
        kernel.run(
            (grid[0] * items, *grid[1:]),
            (items, 1, 1),
            [*given, *scratch, Local(metadata.shared)],
            races=options.races,
            max_steps=options.max_steps or MAX_STEPS,
            resident=reachable,
            tally=self._count,
        )
