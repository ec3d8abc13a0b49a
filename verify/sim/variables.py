"""A caller's arrays as the global variables of a loaded object."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from waveproof.specs.errors import Error
from waveproof.specs.objects.model import CodeObject
from waveproof.specs.terms.evaluate import Lanes


def _bytes_of(code: CodeObject, name: str, array: Any) -> Lanes:
    if name not in code.variables:
        known = ", ".join(code.variables) or "none"
        raise Error(f"the object has no variable {name!r} (it has: {known})")
    if not isinstance(array, np.ndarray) or not array.flags.c_contiguous or array.dtype.hasobject:
        raise Error(f"the variable {name} must be given as a contiguous array of numbers")
    if array.nbytes != (size := len(code.variables[name].place)):
        raise Error(f"the variable {name} has {size} bytes, not {array.nbytes}")
    if not array.flags.writeable:
        raise Error(f"the array for the variable {name} must be writable")
    return np.asarray(array).reshape(-1).view(np.uint8)


@contextmanager
def standing_in(code: CodeObject, image: Lanes, variables: Mapping[str, Any]) -> Iterator[None]:
    """Copy each array into `image`, and back when the launch is over, as a host would."""
    if not isinstance(variables, Mapping):
        raise Error(f"the variables must be a mapping, not {type(variables).__name__}")
    arrays = {name: _bytes_of(code, name, array) for name, array in variables.items()}
    places = {name: code.variables[name].place for name in arrays}
    for name, place in places.items():
        image[place.start : place.stop] = arrays[name]
    try:
        yield
    finally:
        for name, place in places.items():
            arrays[name][:] = image[place.start : place.stop]
