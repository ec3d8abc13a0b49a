"""Every figure of docs/measurements.md, each as a ratio within this run.

    python benchmarks/run.py [--harness FOLDER] [SECTION...]

The sections are start-up, scaling, simulator, races, memory, quality, learning, banks, shipped and
library. The last six take kernels, and the code that others ship, from the conformance harness.
For the compiled wheel's times, run this with a Python that has that wheel installed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from shapes import SHAPES

HERE = Path(__file__).parent
SAXPY = HERE.parent / "examples" / "saxpy.ll"
CHIPS = ("gfx900", "gfx942", "gfx1030", "gfx1100", "cypress", "cayman")
REPEATS = 9
SHIPPED_SAMPLES = {"gfx900": 6, "gfx1030": 6, "gfx942": 40}

# Run in a process of its own, so that the peak memory is that of one compile.
_MEASURE = """
import json, resource, sys, time, waveproof
from shapes import SHAPES
make, verify = SHAPES[sys.argv[1]][0], sys.argv[3] == "True"
waveproof.compile(make(2), mcpu="gfx1100", verify=verify)
text, start = make(int(sys.argv[2])), time.process_time()
built = waveproof.compile(text, mcpu="gfx1100", verify=verify)
assert not verify or built.verdict.status == "proved"
print(json.dumps([time.process_time() - start, resource.getrusage(0).ru_maxrss]))
"""
_PEAK = """
import pathlib, resource, sys, waveproof
assert waveproof.compile(pathlib.Path(sys.argv[1]), verify=True).verdict.status == "proved"
print(resource.getrusage(0).ru_maxrss // 1024)
"""


def _output(*command: object, cwd: Path | None = None) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, cwd=cwd, check=False).stdout


def _best_seconds(work: Callable[[], object], repeats: int = REPEATS) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def start_up() -> None:
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        arguments = [str(SAXPY), "-mcpu=gfx1100", "-filetype=obj", "-o", f"{folder}/out"]

        def seconds(command: Sequence[str]) -> float:
            whole = [*command, *arguments]
            return _best_seconds(lambda: subprocess.run(whole, env=environment, check=True))

        ours = seconds([sys.executable, "-m", "waveproof", "compile"])
        theirs = seconds(["llc-22", "-O2"])
    print(f"whole process on saxpy, over llc's: {ours / theirs:.1f}")


def scaling() -> None:
    for name, (_, size) in SHAPES.items():
        for verify in (False, True):
            small, large = (
                json.loads(_output(sys.executable, "-c", _MEASURE, name, count, verify, cwd=HERE))
                for count in (size, 10 * size)
            )
            time_ratio, memory_ratio = (b / a for a, b in zip(small, large, strict=True))
            label = f"{name}, {size} to {10 * size}{', verified' * verify}"
            print(f"{label}: time x{time_ratio:.1f}, peak memory x{memory_ratio:.1f}")


def simulator() -> None:
    import numpy as np

    import waveproof

    count = 1 << 20
    x, y = np.ones(count, np.float32), np.ones(count, np.float32)
    binary = waveproof.compile(SAXPY, mcpu="gfx1100").binary
    args = [np.float32(2), x, y, np.int32(count)]
    ours = _best_seconds(lambda: waveproof.run(binary, "saxpy", (count,), (256,), args), 3)
    theirs = _best_seconds(lambda: 2 * x + y)
    print(f"simulating saxpy on {count} items, over NumPy's own: {ours / theirs:.0f}")


def races() -> None:
    import numpy as np

    import waveproof

    count = 1 << 18
    x, y = np.ones(count, np.float32), np.ones(count, np.float32)
    launches = {
        "saxpy.ll": [np.float32(2), x, y, np.int32(count)],
        "reduce.cl": [np.ones(count, np.int32), np.zeros(1, np.int32)],
    }
    for name, args in launches.items():
        binary = waveproof.compile(SAXPY.with_name(name), mcpu="gfx1100").binary
        run = partial(waveproof.run, binary, Path(name).stem, (count,), (64,), args)
        plain, watched = (_best_seconds(partial(run, races=each), 3) for each in (False, True))
        print(f"{name} on {count} items with races=True, over a plain run: {watched / plain:.1f}")


def memory(harness: Path | None) -> None:
    if harness is None:
        print("memory: skipped, since --harness was not given")
        return
    files = _output(sys.executable, harness / "apps.py", "--mcpu", "gfx1100").split()
    largest = max(map(Path, files), key=lambda path: path.stat().st_size)
    print(f"proving {largest.stem}: {_output(sys.executable, '-c', _PEAK, largest).strip()} MB")


def quality(harness: Path | None) -> None:
    if harness is None:
        print("quality: skipped, since --harness was not given")
        return
    for chip in CHIPS:
        files = _output(sys.executable, harness / "apps.py", "--mcpu", chip).split()
        score = _output(sys.executable, harness / "score.py", "--mcpu", chip, "--verify", *files)
        print(f"{chip}: {score.strip()}")


def learning(harness: Path | None) -> None:
    if harness is None:
        print("learning: skipped, since --harness was not given")
        return
    for chip in ("gfx942", "gfx1100"):
        given = (
            "--mcpu",
            chip,
            *_output(sys.executable, harness / "ml.py", "--mcpu", chip).split(),
        )
        print(
            f"{chip}: {_output(sys.executable, harness / 'survey.py', 'compile', *given)}", end=""
        )
        for what in ("loops", "time"):
            print(_output(sys.executable, HERE / "learning.py", what, *given), end="")


def banks(harness: Path | None) -> None:
    if harness is None:
        print("banks: skipped, since --harness was not given")
        return
    for script, chip in (("apps.py", "gfx900"), ("apps.py", "gfx1100"), ("ml.py", "gfx1100")):
        files = _output(sys.executable, harness / script, "--mcpu", chip).split()
        gain = _output(sys.executable, HERE / "banks.py", "--mcpu", chip, *files)
        print(f"{Path(script).stem} on {gain}", end="")


def _usage(*command: object) -> tuple[float, int]:
    """The CPU seconds of a whole process, and its peak memory in MB."""
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        raise SystemExit(f"{command[:4]} ended with {process.returncode}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024


def shipped(harness: Path | None) -> None:
    if harness is None:
        print("shipped: skipped, since --harness was not given")
        return
    commands = {name: (sys.executable, "-m", "waveproof", name) for name in ("check", "disasm")}
    commands["theirs"] = ("llvm-objdump-22", "-d")
    for chip, count in SHIPPED_SAMPLES.items():
        script = harness / "shipped.py"
        files = _output(sys.executable, script, "--mcpu", chip, "--sample", count).split()
        rounds = [{n: _usage(*c, *files)[0] for n, c in commands.items()} for _ in range(3)]
        best = {name: min(each[name] for each in rounds) for name in commands}
        check, disasm = (best[name] / best["theirs"] for name in ("check", "disasm"))
        print(f"{count} objects for {chip}, over llvm-objdump's: {check=:.1f}, {disasm=:.1f}")


def library(harness: Path | None) -> None:
    if harness is None:
        print("library: skipped, since --harness was not given")
        return
    files = _output(sys.executable, harness / "shipped.py", "--libraries").split()
    largest = max(map(Path, files), key=lambda path: path.stat().st_size)
    seconds, peak = _usage(sys.executable, "-m", "waveproof", "check", largest)
    size = largest.stat().st_size >> 20
    print(f"checking {largest.name}, of {size} MB: {seconds:.0f} s, {peak} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--harness", type=Path, metavar="FOLDER")
    parser.add_argument("sections", nargs="*", metavar="SECTION")
    options = parser.parse_args()
    sections: dict[str, Callable[[], None]] = {
        "start-up": start_up,
        "scaling": scaling,
        "simulator": simulator,
        "races": races,
        "memory": lambda: memory(options.harness),
        "quality": lambda: quality(options.harness),
        "learning": lambda: learning(options.harness),
        "banks": lambda: banks(options.harness),
        "shipped": lambda: shipped(options.harness),
        "library": lambda: library(options.harness),
    }
    if unknown := set(options.sections) - set(sections):
        parser.error(f"no section {min(unknown)}: choose from {', '.join(sections)}")
    for name in options.sections or sections:
        sections[name]()
        sys.stdout.flush()


if __name__ == "__main__":
    main()
