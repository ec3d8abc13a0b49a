"""Multiplies two matrices with MFMA in the simulator, and compares the product with NumPy's."""

from pathlib import Path

import numpy as np

import waveproof

SOURCE = Path(__file__).with_suffix(".ll")


def compare_with_numpy(binary: bytes, m: int = 64, n: int = 96, k: int = 128) -> None:
    # With small integers every sum is exact, so the order of the additions does not matter.
    random = np.random.default_rng(0)
    a, b = (random.integers(-8, 9, shape).astype(np.float16) for shape in ((m, k), (k, n)))
    c = np.zeros((m, n), np.float32)
    grid = (n // 32 * 256, m // 32)
    waveproof.run(binary, "matmul", grid, (256, 1), [a, b, c, np.int32(n), np.int32(k)])
    np.testing.assert_array_equal(c, a.astype(np.float32) @ b.astype(np.float32))


def main() -> None:
    built = waveproof.compile(SOURCE, mcpu="gfx942", verify=True)
    print("verdict:", built.verdict.status)
    compare_with_numpy(built.binary)
    print("the product equals NumPy's")


if __name__ == "__main__":
    main()
