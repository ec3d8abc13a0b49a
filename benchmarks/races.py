"""How often `races` decides kernels that use LDS, whole and with a barrier deleted.

    python benchmarks/races.py --mcpu CHIP [--deletions N] FILES

One kernel a file. A kernel without one of its barriers is also compiled, and run with `races=True`
on a few generated launches. Where the whole kernel has no race on a launch and this one has, the
static check must not say `proved`.
"""

import argparse
import copy
import random
import re
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import waveproof
from waveproof.specs.ir.program import Access, Kernel, Space
from waveproof.specs.llvm.reader import read_module
from waveproof.verify.interpret.compare import Inputs
from waveproof.verify.interpret.samples import sample_inputs

BARRIER = re.compile(r"^.*\bcall void @llvm\.amdgcn\.s\.barrier\(\).*\n", re.M)
LAUNCHES, MAX_STEPS = 5, 20_000


def launches(kernel: Kernel) -> Iterator[Inputs]:
    """One group, of several waves if the kernel allows it."""
    for seed in range(LAUNCHES):
        sample = sample_inputs(kernel, seed)
        size = list(sample.local_size)
        if not kernel.required_group_size:
            size[0] *= max(min(kernel.max_group_size, 256) // 64, 1)
            size[0] = min(size[0], kernel.max_group_size)
        yield Inputs(size, tuple(size), sample.args)


def has_race(binary: bytes, name: str, launch: Inputs) -> bool | None:
    """None if the launch faults."""
    sizes, args = (launch.global_size, launch.local_size), copy.deepcopy(launch.args)
    try:
        waveproof.run(binary, name, *sizes, args, races=True, max_steps=MAX_STEPS)
    except waveproof.VerificationError:
        return True
    except waveproof.Error:
        return None
    return False


def judged(text: str, mcpu: str, label: str) -> str:
    start, verdict = time.process_time(), waveproof.check_races(text, mcpu)
    causes = (f.message for f in verdict.findings if f.status == verdict.status != "proved")
    seconds = time.process_time() - start
    print(f"{verdict.status}\t{seconds:.1f}\t{label}\t{next(causes, '')[:400]}", flush=True)
    return str(verdict.status)


def racy_deletions(text: str, kernel: Kernel, mcpu: str, most: int) -> Iterator[tuple[int, str]]:
    """The line of each barrier without which a launch has a race, and the IR without it."""
    whole = waveproof.compile(text, mcpu=mcpu).binary
    clean = [each for each in launches(kernel) if has_race(whole, kernel.name, each) is False]
    barriers = list(BARRIER.finditer(text)) if clean else []
    for barrier in random.Random(0).sample(barriers, min(most, len(barriers))):
        without = text[: barrier.start()] + text[barrier.end() :]
        binary = waveproof.compile(without, mcpu=mcpu).binary
        if any(has_race(binary, kernel.name, each) for each in clean):
            yield text.count("\n", 0, barrier.start()) + 1, without


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--mcpu", required=True)
    parser.add_argument("--deletions", type=int, default=0, help="at most so many for a kernel")
    options = parser.parse_args()
    tallies = {"whole": Counter[str](), "racy without a barrier": Counter[str]()}
    for path in options.files:
        text, label = path.read_text(), f"{path.parent.name}/{path.stem}"
        (kernel,) = read_module(text).kernels
        if not any(isinstance(s, Access) and s.space == Space.LOCAL for s in kernel.statements):
            continue
        tallies["whole"][judged(text, options.mcpu, label)] += 1
        if options.deletions:
            for line, without in racy_deletions(text, kernel, options.mcpu, options.deletions):
                status = judged(without, options.mcpu, f"{label} without line {line}")
                tallies["racy without a barrier"][status] += 1
    for name, tally in tallies.items():
        print(f"{name}:", ", ".join(f"{count} {status}" for status, count in tally.most_common()))


if __name__ == "__main__":
    main()
