"""Kernels `@k(in, out)` for the backend's tests, and how they are judged."""

import random

import numpy as np

import waveproof
from waveproof.specs.llvm.reader import read_module
from waveproof.verify.interpret.interpreter import interpret

TARGETS = [
    ("gfx900", None),
    ("gfx942", None),
    ("gfx1030", None),
    ("gfx1100", None),
    ("gfx1100", "+wavefrontsize64"),
]
ITEMS = 80  # more than a wave, and not a whole number of them


def kernel(body, attributes="", declarations=""):
    """`%t` is the work-item, `%x` its input word, `%u` a word that all share, `%dst` its output."""
    return f"""
define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {attributes} {{
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %x = load i32, ptr addrspace(1) %src
  %u = load i32, ptr addrspace(1) %in
  %dst = getelementptr i32, ptr addrspace(1) %out, i32 %t
{body}
}}
{declarations}
"""


def inputs(seed=0):
    return np.random.default_rng(seed).integers(0, 2**32, 4096, np.uint32)


def outputs(built, seed=0):
    out = np.zeros(ITEMS, np.uint32)
    waveproof.run(built.binary, "k", (ITEMS,), (ITEMS,), [inputs(seed), out])
    return out


def compile_and_compare(text, mcpu="gfx1100", mattr=None, status="proved"):
    built = waveproof.compile(text, mcpu=mcpu, mattr=mattr, verify=True)
    wave_size = waveproof.read_metadata(built.binary)["amdhsa.kernels"][0][".wavefront_size"]
    expected = np.zeros(ITEMS, np.uint32)
    (meaning,) = read_module(text).kernels
    interpret(meaning, (ITEMS,), (ITEMS,), [inputs(), expected], wave_size=wave_size)
    assert expected.any()
    assert outputs(built).tolist() == expected.tolist()
    assert built.verdict.status == status, built.verdict.findings
    return built


def mnemonics(built):
    lines = [line.split() for line in built.assembly.splitlines() if line.startswith("\t")]
    names = [word for line in lines for word in line if word.startswith(_PREFIXES)]
    return [name.removesuffix("_e32").removesuffix("_e64") for name in names]


_PREFIXES = ("s_", "v_", "global_", "scratch_", "ds_", "flat_", "buffer_")


def tangled(seed, size=7):
    """Random edges, so loops of any shape. `%fuel` ends them, and some branches are uniform."""
    rng = random.Random(seed)
    lines = [f"  %{name} = alloca i32, addrspace(5)" for name in ("fuel", "own", "shared")]
    lines += [
        "  store i32 12, ptr addrspace(5) %fuel",
        "  store i32 %x, ptr addrspace(5) %own",
        "  store i32 %u, ptr addrspace(5) %shared",
        "  br label %b0",
    ]
    for n in range(size):
        lines.append(f"b{n}:")
        for name in ("own", "shared"):
            lines += [
                f"  %{name}{n} = load i32, ptr addrspace(5) %{name}",
                f"  %{name}{n}.r = call i32 @llvm.fshl.i32(i32 %{name}{n}, i32 %{name}{n}, i32 5)",
                f"  %{name}{n}.n = add i32 %{name}{n}.r, {rng.choice([n + 1, '%u'])}",
                f"  store i32 %{name}{n}.n, ptr addrspace(5) %{name}",
            ]
        targets = [rng.choice([*range(size), *range(n + 1, size + 2)]) for _ in range(2)]
        lines += [
            f"  %c{n} = trunc i32 %{rng.choice(['own', 'shared'])}{n}.n to i1",
            f"  br i1 %c{n}, "
            + ", ".join(f"label %{'b' if t > n else 'again'}{t}" for t in targets),
            f"again{n}:",
            f"  %f{n} = load i32, ptr addrspace(5) %fuel",
            f"  %g{n} = sub i32 %f{n}, 1",
            f"  store i32 %g{n}, ptr addrspace(5) %fuel",
            f"  %more{n} = icmp sgt i32 %g{n}, 0",
            f"  br i1 %more{n}, label %b{n}, label %b{size}",
        ]
    for n in (size, size + 1):
        lines += [
            f"b{n}:",
            f"  %own{n} = load i32, ptr addrspace(5) %own",
            f"  %shared{n} = load i32, ptr addrspace(5) %shared",
            f"  %r{n} = {'xor' if n == size else 'sub'} i32 %own{n}, %shared{n}",
            f"  store i32 %r{n}, ptr addrspace(1) %dst",
            "  ret void",
        ]
    return kernel("\n".join(lines))


def crowded(count, pointer, attributes=""):
    """`count` words from `pointer`, all live through a loop that lanes leave at different times."""
    lines = []
    for n in range(count):
        lines += [
            f"  %p{n} = getelementptr i32, ptr addrspace(1) {pointer}, i32 {3 * n + 1}",
            f"  %w{n} = load i32, ptr addrspace(1) %p{n}",
        ]
    lines += [
        "  %trips = and i32 %x, 3",
        "  br label %loop",
        "loop:",
        "  %i = phi i32 [ 0, %entry ], [ %next, %loop ]",
        f"  %a0 = phi i32 [ %x, %entry ], [ %a{count}, %loop ]",
    ]
    for n in range(count):
        lines.append(f"  %m{n} = mul i32 %a{n}, 3\n  %a{n + 1} = xor i32 %m{n}, %w{n}")
    lines += [
        "  %next = add i32 %i, 1",
        "  %more = icmp ult i32 %i, %trips",
        "  br i1 %more, label %loop, label %done",
        "done:",
        f"  store i32 %a{count}, ptr addrspace(1) %dst",
        "  ret void",
    ]
    return kernel("\n".join(lines), attributes)
