"""Whether our object and another compiler's leave the same results as the IR. One kernel a file.

The other object lies beside each file, as NAME.hsaco. All three get the same generated launch.
"""

import argparse
import copy
from collections import Counter
from pathlib import Path

import numpy as np

import waveproof
from waveproof.specs.ir.program import Kernel
from waveproof.specs.llvm.reader import read_module
from waveproof.specs.objects.reader import read_code_object
from waveproof.verify.interpret.compare import Inputs
from waveproof.verify.interpret.interpreter import interpret
from waveproof.verify.interpret.samples import sample_inputs

SEEDS, MAX_BLOCKS = 10, 5000
FORMATS = {"f32": 4, "f16": 2, "bf16": 2}
# The most that reordering, fusing or an approximate operation may cost, over a buffer's largest.
TOLERANCES = {"f32": 2**-16, "f16": 2**-9, "bf16": 2**-6}

Buffers = list[np.ndarray]


def buffers(launch: Inputs) -> Buffers:
    return [arg.view(np.uint8) for arg in launch.args if isinstance(arg, np.ndarray)]


def telling_launch(kernel: Kernel, wave_size: int) -> tuple[Inputs, Buffers] | None:
    """Of those that stay in bounds, the one with the most different results, and what it leaves."""
    found = []
    for seed in range(SEEDS):
        after = copy.deepcopy(launch := sample_inputs(kernel, seed))
        try:
            interpret(kernel, *after, wave_size=wave_size, max_steps=MAX_BLOCKS)
        except waveproof.Error:
            continue
        pairs = zip(buffers(launch), buffers(after), strict=True)
        written = (new.view("<u2")[new.view("<u2") != old.view("<u2")] for old, new in pairs)
        found.append((sum(len(np.unique(each)) for each in written), -seed, launch, buffers(after)))
        if found[-1][0] >= 64:
            break
    return max(found)[2:] if found and max(found)[0] else None


def as_floats(data: np.ndarray, form: str) -> np.ndarray:
    if form == "bf16":
        return (data.view("<u2").astype(np.uint32) << 16).view(np.float32).astype(float)
    return data.view(f"<f{FORMATS[form]}").astype(float)


@np.errstate(all="ignore")
def is_near(got: np.ndarray, wanted: np.ndarray, form: str) -> bool:
    a, b = as_floats(got, form), as_floats(wanted, form)
    differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
    largest = np.abs(b[np.isfinite(b)]).max(initial=0)
    return bool((np.abs(a - b)[differs] <= TOLERANCES[form] * largest).all())


def outcome(binary: bytes, name: str, launch: Inputs, wanted: Buffers) -> str:
    launch = copy.deepcopy(launch)
    try:
        waveproof.run(binary, name, launch.global_size, launch.local_size, launch.args)
    except waveproof.Error as error:
        return f"stops: {error}"
    wrong = [(a, b) for a, b in zip(buffers(launch), wanted, strict=True) if (a != b).any()]
    if not wrong:
        return "same"
    return "near" if all(any(is_near(*pair, f) for f in FORMATS) for pair in wrong) else "differs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--mcpu", required=True)
    options = parser.parse_args()
    tally: Counter[str] = Counter()
    for path in options.files:
        (kernel,) = read_module(path).kernels
        kernel.mcpu = options.mcpu
        theirs = path.with_suffix(".hsaco").read_bytes()
        target = read_code_object(theirs, None).kernels[kernel.name].target
        if (found := telling_launch(kernel, target.wave_size)) is None:
            results = ["no launch"] * 2
        else:
            ours = waveproof.compile(path, mcpu=options.mcpu).binary
            results = [outcome(binary, kernel.name, *found) for binary in (ours, theirs)]
        for side, result in zip(("ours", "theirs"), results, strict=True):
            tally[f"{side} {result.partition(':')[0]}"] += 1
        print(*results, f"{path.parent.name}/{path.stem}", sep="\t", flush=True)
    print(", ".join(f"{count} {result}" for result, count in sorted(tally.items())))


if __name__ == "__main__":
    main()
