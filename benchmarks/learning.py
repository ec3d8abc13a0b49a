"""Machine-learning kernels beside the vendor's: their matrix loops, and the time to compile them.

    python benchmarks/learning.py loops|time --mcpu CHIP FILE.ll...

`loops` gives llvm-mca's cycles for each matrix instruction, in the innermost loop that has most of
them. The vendor's object is FILE.hsaco. `time` needs Triton, and takes only its kernels.
"""

import argparse
import re
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

import waveproof

_MATRIX = re.compile(r"v_(mfma|smfmac|wmma|swmmac)_")
_LINE = re.compile(r"^\t(.*?)\s*// ([0-9A-F]+):", re.MULTILINE)
_BRANCH = re.compile(r"s_c?branch\w* (\d+)")
_TRIPS = 20
_OF_TRITON = {"triton", "liger", "fla"}  # the harness's folders


def _run(*command: str, text: str | None = None) -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def _products(lines: list[str]) -> int:
    return sum(bool(_MATRIX.match(line)) for line in lines)


def matrix_loop(binary: bytes, mcpu: str) -> list[str]:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(binary)
        listing = _run("llvm-objdump-22", "-d", f"--mcpu={mcpu}", file.name)
    code = {int(address, 16): text for text, address in _LINE.findall(listing)}
    loops = []
    for address, text in code.items():
        if (branch := _BRANCH.match(text)) and int(branch[1]) >= 1 << 15:
            start = address + 4 + 4 * (int(branch[1]) - (1 << 16))
            loops.append([line for at, line in code.items() if start <= at < address])
    return max(loops, key=lambda loop: (_products(loop), -len(loop)), default=[])


def cycles_for_each_product(loop: list[str], mcpu: str) -> float:
    straight = "\n".join(line for line in loop if not _BRANCH.match(line))
    options = ("-mtriple=amdgcn-amd-amdhsa", f"-mcpu={mcpu}", f"-iterations={_TRIPS}")
    report = _run("llvm-mca-22", *options, "--all-views=false", "--summary-view", text=straight)
    return int(report.partition("Total Cycles:")[2].split()[0]) / _TRIPS / _products(loop)


def loops(files: list[Path], mcpu: str) -> None:
    ratios = []
    for path in files:
        theirs = matrix_loop(path.with_suffix(".hsaco").read_bytes(), mcpu)
        if _products(theirs):
            ours = matrix_loop(waveproof.compile(path, mcpu=mcpu).binary, mcpu)
            if _products(ours):
                a, b = (cycles_for_each_product(loop, mcpu) for loop in (ours, theirs))
                ratios.append(a / b)
                print(f"  {path.stem}: {a:.1f} over {b:.1f}")
    print(
        f"{mcpu}: llvm-mca's cycles in {len(ratios)} matrix loops, over the vendor's:"
        f" {geometric_mean(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}"
    )


def beside_triton(files: list[Path], mcpu: str) -> None:
    """Both read the IR as text. Triton's time ends at assembly, and ours at the object."""
    from triton.backends.amd.compiler import HIPBackend, HIPOptions

    options = HIPOptions(arch=mcpu)
    texts = [path.read_text() for path in files if _OF_TRITON.intersection(path.parts)]
    compilers = (
        lambda text: waveproof.compile(text, mcpu=mcpu),
        lambda text: HIPBackend.make_amdgcn(text, {}, options),
    )
    seconds = []
    for compiler in compilers:
        compiler(texts[0])
        start = time.process_time()
        for text in texts:
            compiler(text)
        seconds.append(time.process_time() - start)
    ratio = seconds[0] / seconds[1]
    print(f"{mcpu}: compiling {len(texts)} kernels, over Triton's code generator: {ratio:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("loops", "time"))
    parser.add_argument("--mcpu", required=True)
    parser.add_argument("files", nargs="+", type=Path)
    options = parser.parse_args()
    (loops if options.what == "loops" else beside_triton)(options.files, options.mcpu)


if __name__ == "__main__":
    main()
