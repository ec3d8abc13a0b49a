"""Runs a Triton kernel's gfx942 machine code on CPU tensors. It needs the extra `triton`."""

import torch
import triton
import triton.language as tl

import waveproof.triton


@triton.jit
def softmax(source, target, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * columns + column, column < columns
    row = tl.load(source + at, inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(target + at, powers / tl.sum(powers), inside)


x = torch.randn(8, 1000)
for whose, compile in (("Triton's code, checked", False), ("waveproof's code, verified", True)):
    y = torch.empty_like(x)
    with waveproof.triton.install("gfx942", simulate=True, races=True, compile=compile) as hook:
        softmax[(len(x),)](x, y, x.shape[1], BLOCK=1024)
    torch.testing.assert_close(y, x.softmax(1))
    print(f"{whose}: {hook.verdicts[0].status}, and it matches torch")
