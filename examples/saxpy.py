"""Compiles saxpy with a proof, runs it in the simulator, and compares it with NumPy."""

from pathlib import Path

import numpy as np

import waveproof

built = waveproof.compile(Path(__file__).with_suffix(".ll"), mcpu="gfx1100", verify=True)
print("verdict:", built.verdict.status)

x = np.arange(1024, dtype=np.float32)
y = np.ones(1024, dtype=np.float32)
expected = 2 * x + y
waveproof.run(built.binary, "saxpy", (1024,), (64,), [np.float32(2), x, y, np.int32(1024)])
print("y:", y)
np.testing.assert_array_equal(y, expected)
