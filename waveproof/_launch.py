"""One launch in the simulator, with the caller's arrays in either byte order."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from waveproof._family import Loaded
from waveproof.specs.errors import Error
from waveproof.verify.check.verdict import Finding, KernelVerdict, Status, Verdict, worst


def launch(
    loaded: Loaded,
    kernel: str,
    sizes: tuple[Sequence[int], Sequence[int], Sequence[int]],
    args: Sequence[Any],
    variables: Mapping[str, Any],
    max_steps: int | None,
    progress: Callable[[int], None] | None = None,
    races: bool = False,
) -> Verdict:
    """`sizes` are the global size, the local size and the offset. `progress` is told of steps.

    The verdict has the races of this one launch, if they were sought.
    """
    if max_steps is not None and not (isinstance(max_steps, int | np.integer) and max_steps > 0):
        raise Error(f"the limit on steps is {max_steps!r}, and must be a number from 1 up")
    swapped: dict[int, tuple[Any, Any]] = {}

    def little(arg: Any) -> Any:
        if not isinstance(arg, np.ndarray) or arg.dtype == arg.dtype.newbyteorder("<"):
            return arg
        return swapped.setdefault(id(arg), (arg, arg.astype(arg.dtype.newbyteorder("<"))))[1]

    if isinstance(args, list | tuple):
        args = list(map(little, args))
    if isinstance(variables, Mapping):
        variables = {name: little(array) for name, array in variables.items()}
    found: list[Finding] = []
    options = {
        "variables": variables,
        "progress": progress,
        "on_race": found.append if races else None,
    }
    limit = {} if max_steps is None else {"max_steps": max_steps}
    try:
        loaded.run(kernel, *sizes[:2], args, sizes[2], **options, **limit)
    finally:
        for array, copy in swapped.values():
            if array.flags.writeable:
                array[...] = copy
    return race_verdict(kernel, found)


def race_verdict(kernel: str, findings: Sequence[Finding]) -> Verdict:
    """One launch proves nothing, so with no race the status is `bounded`."""
    status = worst([Status.BOUNDED, *(finding.status for finding in findings)])
    return Verdict({kernel: KernelVerdict(status, findings=tuple(findings))})
