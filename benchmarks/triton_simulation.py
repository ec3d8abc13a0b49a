"""Times two Triton kernels in the simulator, and in Triton's own interpreter.

    python benchmarks/triton_simulation.py [CHIP...]

Each figure is the processor time of the quickest of three launches, on one thread, after a first
launch that compiles. Results are compared with torch.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

import torch
from triton_kernels import product_of, softmax_of

import waveproof.triton

NAMES = ("f16 product, 512^3", "softmax, 1024^2")


def seconds(launch, expected):
    torch.testing.assert_close(launch(), expected, atol=1e-2, rtol=1e-3)
    times = []
    for _ in range(3):
        start = time.process_time()
        launch()
        times.append(time.process_time() - start)
    return min(times)


def measure():
    torch.manual_seed(0)
    (a, b), x = torch.randn(2, 512, 512).half(), torch.randn(1024, 1024)
    product = (a.float() @ b.float()).half()
    return [
        seconds(lambda: product_of(a, b, torch.float16, tile=64, step=32), product),
        seconds(lambda: softmax_of(x), x.softmax(1)),
    ]


def main(chips):
    interpreted = subprocess.check_output(
        [sys.executable, __file__], env=os.environ | {"TRITON_INTERPRET": "1"}
    )
    bases = list(map(float, interpreted.split()))
    print(f"{'':22}", *(f"{name:>22}" for name in NAMES))
    print(f"{'TRITON_INTERPRET=1':22}", *(f"{base:20.2f} s" for base in bases))
    for chip in chips:
        for code in ("Triton's", "ours"):
            with waveproof.triton.install(chip, simulate=True, compile=code == "ours"):
                cells = [f"{t:.2f} s, {t / b:.1f} x" for t, b in zip(measure(), bases, strict=True)]
            print(f"{f'{chip}, {code}':22}", *(f"{cell:>22}" for cell in cells))


if __name__ == "__main__":
    if os.environ.get("TRITON_INTERPRET"):
        print(*measure())
    else:
        main(sys.argv[1:] or ["gfx942", "gfx1100"])
