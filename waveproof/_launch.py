"""One launch in the simulator, with the caller's arrays in either byte order."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from waveproof._family import Loaded
from waveproof.specs.errors import Error


def launch(
    loaded: Loaded,
    kernel: str,
    sizes: tuple[Sequence[int], Sequence[int], Sequence[int]],
    args: Sequence[Any],
    variables: Mapping[str, Any],
    max_steps: int | None,
    progress: Callable[[int], None] | None = None,
) -> None:
    """`sizes` are the global size, the local size and the offset. `progress` is told of steps."""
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
    options = {"variables": variables, "progress": progress}
    limit = {} if max_steps is None else {"max_steps": max_steps}
    try:
        loaded.run(kernel, *sizes[:2], args, sizes[2], **options, **limit)
    finally:
        for array, copy in swapped.values():
            if array.flags.writeable:
                array[...] = copy
