"""Kernels as a user of Triton writes them. Each case launches some, and compares with torch."""

from functools import partial

import torch
import triton
import triton.language as tl
from torch.testing import assert_close

CASES = {}


def case(*variants):
    def add(function):
        for variant in variants:
            CASES[f"{function.__name__}-{str(variant).removeprefix('torch.')}"] = partial(
                function, variant
            )
        if not variants:
            CASES[function.__name__] = function
        return function

    return add


@triton.jit
def add_kernel(x_ptr, y_ptr, out_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n
    tl.store(out_ptr + at, tl.load(x_ptr + at, inside) + tl.load(y_ptr + at, inside), inside)


def add(x, y, out=None):
    out = torch.empty_like(x) if out is None else out
    add_kernel[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, y, out, len(x), BLOCK=256)
    return out


@case(torch.float32, torch.float16, torch.bfloat16, torch.float64, torch.int8, torch.int64)
def addition(dtype):
    x, y = (30 * torch.randn(2, 1001)).to(dtype)
    assert torch.equal(add(x, y), x + y)


@triton.jit
def softmax_kernel(x_ptr, out_ptr, stride, columns, BLOCK: tl.constexpr):
    at = tl.program_id(0) * stride + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < columns
    row = tl.load(x_ptr + at, inside, -float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out_ptr + at, powers / tl.sum(powers, 0), inside)


def softmax_of(x):
    out, (rows, columns) = torch.empty_like(x), x.shape
    softmax_kernel[(rows,)](x, out, x.stride(0), columns, triton.next_power_of_2(columns))
    return out


@case()
def softmax():
    x = torch.randn(13, 781)
    assert_close(softmax_of(x), x.softmax(1))


@triton.jit
def norm_kernel(x_ptr, w_ptr, b_ptr, out_ptr, n, eps, BLOCK: tl.constexpr):
    x_ptr += tl.program_id(0) * n
    out_ptr += tl.program_id(0) * n
    total, squares = tl.zeros([BLOCK], tl.float32), tl.zeros([BLOCK], tl.float32)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + at, at < n, 0.0).to(tl.float32)
        total += x
        squares += x * x
    mean = tl.sum(total) / n
    scale = 1 / tl.sqrt(tl.sum(squares) / n - mean * mean + eps)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + at, at < n).to(tl.float32)
        y = (x - mean) * scale * tl.load(w_ptr + at, at < n) + tl.load(b_ptr + at, at < n)
        tl.store(out_ptr + at, y, at < n)


@case(torch.float16, torch.bfloat16)
def layer_norm(dtype):
    x, (w, b) = torch.randn(6, 1200).to(dtype), torch.randn(2, 1200).to(dtype)
    out = torch.empty_like(x)
    norm_kernel[(6,)](x, w, b, out, 1200, 1e-5, 512)
    expected = torch.layer_norm(x.float(), (1200,), w.float(), b.float())
    assert_close(out, expected.to(dtype))


@triton.jit
def _compose(a1, b1, a2, b2):
    return a1 * a2, b1 * a2 + b2


@triton.jit
def scan_kernel(x_ptr, sums_ptr, states_ptr, N: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, N)
    x = tl.load(x_ptr + at)
    tl.store(sums_ptr + at, tl.cumsum(x, 0, reverse=True))
    _, states = tl.associative_scan((tl.full([N], 0.5, tl.float32), x), 0, _compose)
    tl.store(states_ptr + at, states)


@case()
def scan():
    x, sums, states = torch.rand(3, 2, 512)
    scan_kernel[(2,)](x, sums, states, 512)
    assert_close(sums, x.flip(1).cumsum(1).flip(1))
    assert_close(states[:, 1:], states[:, :-1] / 2 + x[:, 1:])


@triton.jit
def histogram_kernel(x_ptr, counts_ptr, built_in_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + at, at < n, 0)
    tl.atomic_add(counts_ptr + x, 1, at < n)
    tl.atomic_add(built_in_ptr + tl.arange(0, 32), tl.histogram(x, 32, at < n))


@case()
def histogram():
    x, counts = torch.randint(32, (900,), dtype=torch.int32), torch.zeros(2, 32, dtype=torch.int32)
    histogram_kernel[(4,)](x, *counts, 900, 256)
    assert counts.tolist() == [x.bincount(minlength=32).tolist()] * 2


@triton.jit
def matmul_kernel(
    a_ptr, b_ptr, c_ptr, m, n, k, a_strides, b_strides, TILE: tl.constexpr, STEP: tl.constexpr
):
    rows = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    columns = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    kind: tl.constexpr = c_ptr.dtype.element_ty
    wide: tl.constexpr = kind if kind.primitive_bitwidth >= 32 else tl.float32
    total = tl.zeros((TILE, TILE), wide)
    for start in range(0, k, STEP):
        inner = start + tl.arange(0, STEP)
        in_a = rows * a_strides[0] + inner[None, :] * a_strides[1]
        in_b = inner[:, None] * b_strides[0] + columns * b_strides[1]
        a = tl.load(a_ptr + in_a, (rows < m) & (inner[None, :] < k), 0.0)
        b = tl.load(b_ptr + in_b, (inner[:, None] < k) & (columns < n), 0.0)
        total = tl.dot(a, b, total, input_precision="ieee", out_dtype=wide)
    tl.store(c_ptr + rows * n + columns, total.to(kind), (rows < m) & (columns < n))


def product_of(a, b, dtype, tile=32, step=32, **options):
    (m, k), n = a.shape, b.shape[1]
    c, grid = torch.empty(m, n, dtype=dtype), (triton.cdiv(m, tile), triton.cdiv(n, tile))
    matmul_kernel[grid](a, b, c, m, n, k, a.stride(), b.stride(), tile, step, **options)
    return c


@case(torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int8, torch.float8_e5m2)
def matmul(dtype):
    a, b = (3 * torch.randn(48, 80)).to(dtype), (3 * torch.randn(64, 80)).to(dtype).T
    result = {torch.int8: torch.int32, torch.float8_e5m2: torch.float32}.get(dtype, dtype)
    expected = (a.double() @ b.double()).to(result)
    assert_close(product_of(a, b, result), expected, **_loosely(dtype == torch.float32))


def _loosely(is_loose=True, bound=1e-3):
    return {"atol": bound, "rtol": bound} if is_loose else {}


@triton.jit
def attention_kernel(q_ptr, k_ptr, v_ptr, out_ptr, n, scale, D: tl.constexpr, TILE: tl.constexpr):
    head = tl.program_id(1) * n * D
    rows, width = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.arange(0, D)
    q = tl.load(q_ptr + head + rows[:, None] * D + width)
    top = tl.full([TILE], -float("inf"), tl.float32)
    weight, total = tl.zeros([TILE], tl.float32), tl.zeros([TILE, D], tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * TILE, TILE):
        keys = start + tl.arange(0, TILE)
        at = head + keys[:, None] * D + width
        scores = tl.dot(q, tl.trans(tl.load(k_ptr + at))) * (scale * 1.44269504)
        scores = tl.where(rows[:, None] >= keys, scores, -float("inf"))
        higher = tl.maximum(top, tl.max(scores, 1))
        powers, fade = tl.exp2(scores - higher[:, None]), tl.exp2(top - higher)
        weight = weight * fade + tl.sum(powers, 1)
        total = tl.dot(powers.to(q.dtype), tl.load(v_ptr + at), total * fade[:, None])
        top = higher
    tl.store(out_ptr + head + rows[:, None] * D + width, total / weight[:, None])


@case(torch.float16, torch.bfloat16)
def attention(dtype):
    q, k, v, out = torch.randn(4, 2, 128, 32).to(dtype)
    attention_kernel[(2, 2)](q, k, v, out, 128, 32**-0.5, 32, 64)
    exact = torch.nn.functional.scaled_dot_product_attention
    expected = exact(q.float(), k.float(), v.float(), is_causal=True)
    assert_close(out.float(), expected, **_loosely(bound=2e-3 if dtype == torch.float16 else 2e-2))


@triton.jit
def order_kernel(x_ptr, sorted_ptr, places_ptr, ROWS: tl.constexpr, N: tl.constexpr):
    at = tl.arange(0, ROWS)[:, None] * N + tl.arange(0, N)
    x = tl.load(x_ptr + at)
    tl.store(sorted_ptr + at, tl.sort(x, 1, descending=True))
    tl.store(places_ptr + tl.arange(0, ROWS), tl.argmin(x, 1))


@case(torch.float32, torch.int16)
def sort(dtype):
    x = torch.randperm(256).reshape(4, 64).sub(99).to(dtype)
    ordered, places = torch.empty_like(x), torch.empty(4, dtype=torch.int64)
    order_kernel[(1,)](x, ordered, places, 4, 64)
    assert torch.equal(ordered, x.sort(1, descending=True).values)
    assert torch.equal(places, x.argmin(1))


@triton.jit
def atomics_kernel(x_ptr, out_ptr, N: tl.constexpr, ORDERED: tl.constexpr):
    at = tl.arange(0, N)
    x = tl.load(x_ptr + tl.program_id(0) * N + at)
    tl.atomic_add(out_ptr + at, x, sem="relaxed")
    tl.atomic_add(out_ptr + 3 * N, tl.sum(x))
    if ORDERED:
        tl.atomic_max(out_ptr + N + at, x)
        tl.atomic_min(out_ptr + 2 * N + at, x)


@case(torch.float32, torch.float16, torch.bfloat16, torch.float64, torch.int32, torch.int64)
def atomics(dtype):
    x, out = torch.randint(-3, 4, (5, 128)).to(dtype), torch.zeros(4, 128, dtype=dtype)
    atomics_kernel[(5,)](x, out, 128, dtype.itemsize > 2)
    assert torch.equal(out[0], x.sum(0).to(dtype)) and out[3, 0] == x.sum()
    if dtype.itemsize > 2:
        assert torch.equal(out[1], x.amax(0).clamp(min=0))
        assert torch.equal(out[2], x.amin(0).clamp(max=0))


@triton.jit
def lock_kernel(x_ptr, total_ptr, lock_ptr, N: tl.constexpr):
    at = tl.arange(0, N)
    x = tl.load(x_ptr + tl.program_id(0) * N + at)
    while tl.atomic_cas(lock_ptr, 0, 1) == 1:
        pass
    tl.store(total_ptr + at, tl.load(total_ptr + at) + x)
    tl.debug_barrier()
    tl.atomic_xchg(lock_ptr, 0)


@case()
def lock():
    x, total = torch.rand(6, 256), torch.zeros(256)
    lock_kernel[(6,)](x, total, torch.zeros(1, dtype=torch.int32), 256)
    assert_close(total, x.sum(0))


@triton.jit
def functions_kernel(x_ptr, out_ptr, N: tl.constexpr):
    at = tl.arange(0, N)
    x = tl.load(x_ptr + at)
    results = (
        tl.sin(x),
        tl.log(x),
        tl.erf(x),
        tl.sigmoid(x),
        tl.rsqrt(x),
        tl.extra.libdevice.tanh(x),
        tl.extra.libdevice.pow(x, x),
        tl.extra.libdevice.atan2(x, 1 - x),
        tl.extra.libdevice.log1p(x),
        tl.floor(x) + x % 0.75,
    )
    for n in tl.static_range(len(results)):
        tl.store(out_ptr + n * N + at, results[n])


@case(torch.float32, torch.float64)
def functions(dtype):
    x, out = 0.1 + 5 * torch.rand(256, dtype=dtype), torch.empty(10, 256, dtype=dtype)
    functions_kernel[(1,)](x, out, 256)
    first = [x.sin(), x.log(), x.erf(), x.sigmoid(), x.rsqrt(), x.tanh(), x.pow(x)]
    assert_close(out, torch.stack([*first, x.atan2(1 - x), x.log1p(), x.floor() + x % 0.75]))


@triton.jit
def random_kernel(bits_ptr, uniform_ptr, normal_ptr, seed, N: tl.constexpr):
    at = tl.arange(0, N)
    tl.store(bits_ptr + at, tl.randint(seed, at))
    tl.store(uniform_ptr + at, tl.rand(seed, at))
    tl.store(normal_ptr + at, tl.randn(seed, at))


@case()
def random():
    bits, (uniform, normal) = torch.empty(1024, dtype=torch.uint32), torch.empty(2, 1024)
    random_kernel[(1,)](bits, uniform, normal, 0, 1024)
    assert bits[0].item() == 0x6627E8D5  # the published first word of Philox4x32-10
    assert_close(uniform, bits.view(torch.int32).double().abs().div(2**31).float())
    assert abs(normal.mean()) < 0.1 and abs(normal.std() - 1) < 0.1


@triton.jit
def transpose_kernel(x_ptr, out_ptr, m, n, TILE: tl.constexpr):
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    source = tl.make_tensor_descriptor(x_ptr, (m, n), (n, 1), (TILE, TILE))
    target = tl.make_tensor_descriptor(out_ptr, (n, m), (m, 1), (TILE, TILE))
    target.store((column, row), source.load((row, column)).T)


@triton.jit
def double_kernel(source, target):
    corner = tl.program_id(0) * source.block_shape[0], 0
    target.store(corner, 2 * source.load(corner))


@case()
def descriptors():
    from triton.tools.tensor_descriptor import TensorDescriptor

    x, turned, doubled = torch.rand(40, 24), torch.empty(24, 40), torch.empty(40, 24)
    transpose_kernel[(2, 1)](x, turned, 40, 24, 32)
    double_kernel[(3,)](*(TensorDescriptor.from_tensor(t, [16, 32]) for t in (x, doubled)))
    assert torch.equal(turned, x.T) and torch.equal(doubled, 2 * x)


@triton.jit
def convert_kernel(x_ptr, out_ptr, N: tl.constexpr):
    at = tl.arange(0, N)
    tl.store(out_ptr + at, tl.load(x_ptr + at).to(out_ptr.dtype.element_ty))


@case(torch.float8_e5m2, torch.float8_e4m3fn, torch.bfloat16, torch.uint8, torch.int64, torch.bool)
def conversion(dtype):
    x, back, narrow = 99 * torch.rand(512), torch.empty(512), torch.empty(512, dtype=dtype)
    x[::7] = 0
    convert_kernel[(1,)](x, narrow, 512)
    convert_kernel[(1,)](narrow, back, 512)
    assert torch.equal(narrow.float(), x.to(dtype).float()) and torch.equal(back, narrow.float())


@triton.jit
def integers_kernel(x_ptr, y_ptr, out_ptr, N: tl.constexpr):
    at = tl.arange(0, N)
    x, y = tl.load(x_ptr + at), tl.load(y_ptr + at)
    results = (x // y, x % y, x * y, x >> (y & 7), tl.abs(x) ^ y, tl.gather(x, N - 1 - at, 0))
    for n in tl.static_range(len(results)):
        tl.store(out_ptr + n * N + at, results[n])


@case(torch.int8, torch.int32, torch.int64)
def integers(dtype):
    top = torch.iinfo(dtype).max
    x, y = torch.randint(-top, top, (256,), dtype=dtype), torch.randint(1, 99, (256,), dtype=dtype)
    out = torch.empty(6, 256, dtype=dtype)
    integers_kernel[(1,)](x, y, out, 256)
    quotient = x.div(y, rounding_mode="trunc")
    expected = [quotient, x.fmod(y), x * y, x >> (y & 7), x.abs() ^ y, x.flip(0)]
    assert torch.equal(out, torch.stack(expected))
