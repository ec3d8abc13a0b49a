"""Limits on the input, far above real use. Past them LLVM would run out of stack or memory."""

import re
from graphlib import CycleError, TopologicalSorter

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.llvm.outline import NAME, Outline, refusal

MAX_BYTES = 256 << 20
MAX_NESTING = 64
MAX_INSTRUCTIONS = 500_000  # of one kernel, after inlining
MAX_OBJECT_BYTES = 64 << 20

_STRING_OR_COMMENT = re.compile(r'"[^"]*"|;.*')
_NOT_BRACKETS = bytes(set(range(256)) - set(b"()[]{}<>"))
_TO_PARENTHESES = bytes.maketrans(b"[]{}<>", b"()()()")
_CALLEE = re.compile(rf" (@{NAME})\(")


def check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise Error(f"{name}: the input is larger than {MAX_BYTES >> 20} MiB")


def check_object_size(size: int) -> None:
    if size > MAX_OBJECT_BYTES:
        raise Unsupported(f"an object is larger than {MAX_OBJECT_BYTES >> 20} MiB")


def check_nesting(text: str, name: str) -> bytes:
    """Return the text without its strings and comments."""
    code = _STRING_OR_COMMENT.sub("", text).encode(errors="replace")
    depth = 0
    for bracket in code.translate(_TO_PARENTHESES, _NOT_BRACKETS).replace(b"()", b""):
        depth = depth + 1 if bracket == ord("(") else max(depth - 1, 0)
        if depth >= MAX_NESTING:
            raise Error(f"{name}: brackets are nested more than {MAX_NESTING} deep")
    return code


def check_calls(outline: Outline, name: str) -> dict[str, int]:
    """Refuse recursion, and kernels that inlining would blow up.

    Returns the length of the longest chain of calls from each function that a kernel reaches.
    """
    functions = outline.functions
    calls: dict[str, list[str]] = {}
    pending = [key for key, function in functions.items() if function.is_entry]
    while pending:
        key = pending.pop()
        if key not in calls:
            callees = _CALLEE.findall("\n".join(functions[key].lines))
            calls[key] = [callee for callee in callees if callee in functions]
            pending += calls[key]
    try:
        order = list(TopologicalSorter(calls).static_order())
    except CycleError as error:
        callee, caller = error.args[1][:2]
        line = next(line for line in functions[caller].lines if f" {callee}(" in line)
        cause = Unsupported("recursion is not supported")
        raise refusal(functions[caller].name, line, cause) from None
    sizes: dict[str, int] = {}
    depths: dict[str, int] = {}
    for key in order:
        sizes[key] = len(functions[key].lines) + sum(sizes[callee] for callee in calls[key])
        depths[key] = max((depths[callee] + 1 for callee in calls[key]), default=0)
        if sizes[key] > MAX_INSTRUCTIONS:
            raise Error(
                f"{name}: with its calls inlined, {functions[key].name} would have more than"
                f" {MAX_INSTRUCTIONS:,} instructions"
            )
    return depths
