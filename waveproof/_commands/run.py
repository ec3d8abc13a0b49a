"""`waveproof run`."""

import io
import math
import re
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

import waveproof
from waveproof._commands import common
from waveproof._commands.plumbing import files
from waveproof._commands.plumbing.progress import status_line
from waveproof._driver import load
from waveproof._inputs import MAX_FILE_SIZE, read_file
from waveproof._launch import launch
from waveproof.specs.errors import Error
from waveproof.verify.check.verdict import Status

_TYPES = {
    f"{kind}{bits}": np.dtype(f"<{kind}{bits // 8}")
    for kind, widths in (("i", (8, 16, 32, 64)), ("u", (8, 16, 32, 64)), ("f", (16, 32, 64)))
    for bits in widths
}
_ARGUMENT = re.compile(r"(?P<type>\w+)(?:\[(?P<count>[0-9]{0,12})\])?(?:=(?P<values>.+))?")
_PRINTED_ELEMENTS = 1024


def _numbers(text: str, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Hexadecimal gives an element's bits, whatever its type."""

    def one(word: str) -> Any:
        if word.lower().startswith("0x"):
            return np.array(int(word, 16), f"<u{dtype.itemsize}").view(dtype)
        return np.array(float(word) if dtype.kind == "f" else int(word), dtype)

    with np.errstate(over="ignore"):
        return np.array([one(word.strip()) for word in text.split(",")], dtype)


def _parse(text: str) -> Any:
    if text == "null":
        return None
    if text.endswith(".npy"):
        return np.load(io.BytesIO(read_file(Path(text))), allow_pickle=False).copy()
    parts = _ARGUMENT.fullmatch(text)
    if parts and parts["type"] == "local" and parts["values"] and parts["count"] is None:
        return waveproof.Local(int(parts["values"], 0))
    if not parts or parts["type"] not in _TYPES or not (parts["values"] or parts["count"]):
        raise ValueError("`waveproof run --help` shows the forms")
    dtype = _TYPES[parts["type"]]
    if parts["count"] is None:
        numbers = _numbers(parts["values"], dtype)
        is_bits = len(numbers) > 1 or parts["values"].lower().startswith("0x")
        return numbers.tobytes() if is_bits else numbers[0]
    if not parts["count"]:
        return _numbers(parts["values"], dtype)
    count = int(parts["count"])
    if count * dtype.itemsize > MAX_FILE_SIZE:
        raise ValueError(f"a buffer may have up to {MAX_FILE_SIZE >> 20} MiB")
    if parts["values"] == "iota":
        return np.arange(count).astype(dtype)
    values = _numbers(parts["values"] or "0", dtype)
    if len(values) > count:
        raise ValueError(f"there are more than {count} values")
    return np.resize(values, count)


def parse_argument(text: str) -> Any:
    try:
        return _parse(text)
    except (ValueError, OverflowError, EOFError, MemoryError) as error:
        raise Error(f"bad kernel argument '{text}': {error}") from None


def _variable(assignment: str) -> tuple[str, Any]:
    name, _, text = assignment.partition("=")
    if not text or not isinstance(array := parse_argument(text), np.ndarray):
        raise Error(f"bad variable '{assignment}': give a name and a buffer, as in n=i32[1]=3")
    return name, array


def _json_elements(buffer: NDArray[Any]) -> list[Any]:
    """JSON has no numbers for infinities and NaNs."""
    elements = buffer.ravel().tolist()
    return [str(e) if isinstance(e, float) and not math.isfinite(e) else e for e in elements]


@click.command(
    epilog="""\b
Each ARG is one of these, where a type is i8 to i64, u8 to u64, f16, f32 or f64:
  f32=2.5  u32=1,2       a scalar or a vector, passed by value; 0x... gives the bits
  f32[]=1,2,3            a buffer with these values
  f32[64]  f32[64]=7,8   a buffer of 64 zeros, or of these values repeated
  f32[64]=iota           a buffer that counts from 0
  FILE.npy               a buffer from a NumPy file, which is not changed
  local=256              bytes of local memory, or last, of dynamic LDS
  null                   a null pointer

\b
Example:
  waveproof run saxpy.hsaco --global 8 --local 8 f32=2 'f32[8]=iota' 'f32[8]=1' i32=8"""
)
@click.argument("object_name", metavar="OBJECT")
@click.argument("arguments", metavar="ARG...", nargs=-1)
@click.option("--kernel", metavar="NAME", help="Needed if the object has more than one.")
@click.option(
    "--global",
    "global_size",
    required=True,
    metavar="N[,N,N]",
    callback=common.sizes,
    help="Work-items in all.",
)
@click.option(
    "--local",
    "local_size",
    required=True,
    metavar="N[,N,N]",
    callback=common.sizes,
    help="Work-items in a group.",
)
@click.option(
    "--offset", default="0", metavar="N[,N,N]", callback=common.sizes, help="The first id."
)
@click.option(
    "--variable",
    "assignments",
    metavar="NAME=BUFFER",
    multiple=True,
    help="Set a global variable, and print it with the buffers. May be repeated.",
)
@click.option(
    "--max-steps", type=click.IntRange(1), metavar="N", help="Stop a wave that runs longer."
)
@click.option("--races", is_flag=True, help="Find the data races of this launch.")
@common.mcpu_option
@click.option("-o", "--output", metavar="OUT.npz", help="Save the buffers, and print none.")
@common.json_option
def command(
    object_name: str,
    arguments: tuple[str, ...],
    kernel: str | None,
    global_size: tuple[int, ...],
    local_size: tuple[int, ...],
    offset: tuple[int, ...],
    assignments: tuple[str, ...],
    max_steps: int | None,
    races: bool,
    mcpu: str | None,
    output: str | None,
    as_json: bool,
) -> None:
    """Run a kernel of OBJECT in the simulator, and print its buffers."""
    if as_json and files.is_standard_output(output):
        raise click.UsageError("--json needs standard output: name a file with -o.")
    loaded = load(files.read_input(object_name), mcpu)
    if kernel is None:
        if len(loaded.kernels) != 1:
            raise Error(f"choose a kernel with --kernel: {', '.join(loaded.kernels) or 'none'}")
        (kernel,) = loaded.kernels
    values = [parse_argument(text) for text in arguments]
    variables = dict(map(_variable, assignments))
    named = (*arguments, *(each.partition("=")[2] for each in assignments))
    files.protect((object_name, *(each for each in named if each.endswith(".npy"))), [output])
    with status_line(f"running {kernel}") as tell:
        steps = 0

        def count(more: int) -> None:
            nonlocal steps
            steps += more
            tell(f"running {kernel}, step {steps:,}")

        sizes = global_size, local_size, (*offset, 0, 0)[:3]
        verdict = launch(loaded, kernel, sizes, values, variables, max_steps, count, races)
    if verdict.status == Status.REFUTED:
        common.conclude(verdict, as_json, to_stderr=files.is_standard_output(output))
    for line in common.findings_text(verdict.findings, None):
        click.echo(line.lstrip(), err=True)

    buffers: dict[str, Any] = {
        f"arg{n}": v for n, v in enumerate(values) if isinstance(v, np.ndarray)
    }
    buffers |= {f"@{name}": array for name, array in variables.items()}
    if output:
        archive = io.BytesIO()
        np.savez(archive, **buffers)
        files.write_output(output, archive.getvalue())
    if as_json:
        common.print_json({"buffers": {name: _json_elements(b) for name, b in buffers.items()}})
    elif not output:
        for name, buffer in buffers.items():
            prefix = f"{common.printable(name)}: "
            text = np.array2string(buffer, 100, prefix=prefix, threshold=_PRINTED_ELEMENTS)
            click.echo(prefix + text)
