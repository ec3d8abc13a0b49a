"""Kernels of any size, each hard on a compiler in one way."""

from collections.abc import Callable


def _kernel(lines: list[str], result: str) -> str:
    return "\n".join(
        [
            "define amdgpu_kernel void @k(ptr addrspace(1) noalias %in, ptr addrspace(1) %out) {",
            "entry:",
            "  %t = call i32 @llvm.amdgcn.workitem.id.x()",
            "  %src = getelementptr i32, ptr addrspace(1) %in, i32 %t",
            "  %v0 = load i32, ptr addrspace(1) %src",
            *lines,
            "  %dst = getelementptr i32, ptr addrspace(1) %out, i32 %t",
            f"  store i32 {result}, ptr addrspace(1) %dst",
            "  ret void",
            "}",
        ]
    )


def _load(n: int) -> list[str]:
    return [
        f"  %p{n} = getelementptr i32, ptr addrspace(1) %src, i32 {7 * n + 1}",
        f"  %w{n} = load i32, ptr addrspace(1) %p{n}",
    ]


def long_block(size: int) -> str:
    lines = []
    for n in range(size):
        lines += [
            *_load(n),
            f"  %r{n} = call i32 @llvm.fshl.i32(i32 %v{n}, i32 %v{n}, i32 {n % 31 + 1})",
            f"  %a{n} = add i32 %r{n}, %w{n}",
            f"  %v{n + 1} = xor i32 %a{n}, %v{max(n - 3, 0)}",
        ]
    return _kernel(lines, f"%v{size}")


def many_blocks(size: int) -> str:
    lines = ["  br label %b0", "b0:"]
    for n in range(size):
        lines += [
            f"  %c{n} = icmp ult i32 %v{n}, {(n + 1) * 2654435761 % 2**31}",
            f"  br i1 %c{n}, label %then{n}, label %b{n + 1}",
            f"then{n}:",
            *_load(n),
            f"  %a{n} = add i32 %v{n}, %w{n}",
            f"  br label %b{n + 1}",
            f"b{n + 1}:",
            f"  %v{n + 1} = phi i32 [ %v{n}, %b{n} ], [ %a{n}, %then{n} ]",
        ]
    return _kernel(lines, f"%v{size}")


def deep_nesting(size: int) -> str:
    """Divergent branches, each inside the one before."""
    lines = ["  br label %b0", "b0:"]
    for n in range(size):
        lines += [
            f"  %c{n} = icmp ult i32 %v{n}, {(n + 1) * 2654435761 % 2**31}",
            f"  br i1 %c{n}, label %b{n + 1}, label %join{n}",
            f"b{n + 1}:",
            f"  %v{n + 1} = mul i32 %v{n}, {2 * n + 3}",
        ]
    lines.append(f"  br label %join{size - 1}")
    inner, source = f"%v{size}", f"%b{size}"
    for n in reversed(range(size)):
        lines += [
            f"join{n}:",
            f"  %m{n} = phi i32 [ {n}, %b{n} ], [ {inner}, {source} ]",
            f"  %x{n} = xor i32 %m{n}, %t",
            f"  br label %join{n - 1}" if n else "",
        ]
        inner, source = f"%x{n}", f"%join{n}"
    return _kernel(lines, inner)


def nested_loops(size: int) -> str:
    """Loops with divergent exits, each inside the one before."""
    lines = ["  br label %b0", "b0:", "  br label %b1"]
    for n in range(1, size + 1):
        lines += [
            f"b{n}:",
            f"  %v{n} = phi i32 [ %v{n - 1}, %b{n - 1} ], [ %x{n}, %latch{n} ]",
            f"  br label %b{n + 1}" if n < size else f"  br label %latch{n}",
        ]
    inner = f"%v{size}"
    for n in range(size, 0, -1):
        lines += [
            f"latch{n}:",
            f"  %x{n} = mul i32 {inner}, {2 * n + 1}",
            f"  %c{n} = icmp ult i32 %x{n}, {n * 2654435761 % 2**20}",
            f"  br i1 %c{n}, label %b{n}, label %latch{n - 1}",
        ]
        inner = f"%x{n}"
    return _kernel([*lines, "latch0:"], inner)


def high_pressure(size: int) -> str:
    """Values that are all computed before the first can be used."""
    lines = [f"  %v{n + 1} = mul i32 %v{n}, %v{max(n - 1, 0)}" for n in range(size)]
    lines.append(f"  %s{size} = add i32 %v{size}, %t")
    for n in reversed(range(size)):
        lines += [f"  %m{n} = mul i32 %s{n + 1}, 77", f"  %s{n} = xor i32 %m{n}, %v{n}"]
    return _kernel(lines, "%s0")


# Each with its smaller size, which takes a tenth of a second or so with its proof.
def unrolled_stores(size: int) -> str:
    lines = []
    for n in range(size):
        lines += _load(n)
        lines.append(f"  %q{n} = getelementptr i32, ptr addrspace(1) %out, i32 {256 * n + 1024}")
        lines.append(f"  store i32 %w{n}, ptr addrspace(1) %q{n}")
    return _kernel(lines, "%v0")


def wide_vector(size: int) -> str:
    type = f"<{size} x i32>"
    lines = [
        f"  %v = load {type}, ptr addrspace(1) %src, align 4",
        f"  %w = add {type} %v, %v",
        f"  store {type} %w, ptr addrspace(1) %out, align 4",
    ]
    return _kernel(lines, "%v0")


def call_chain(size: int) -> str:
    functions = ["define i32 @f0(i32 %a) {\n  ret i32 %a\n}\n"]
    for n in range(size):
        body = f"  %b = call i32 @f{n}(i32 %a)\n  %c = mul i32 %b, %a\n  ret i32 %c"
        functions.append(f"define i32 @f{n + 1}(i32 %a) {{\n{body}\n}}\n")
    return "".join(functions) + _kernel([f"  %r = call i32 @f{size}(i32 %v0)"], "%r")


def large_table(size: int) -> str:
    values = ", ".join(f"i32 {n * n % 65521}" for n in range(size))
    lines = [
        "  %p = getelementptr i32, ptr addrspace(4) @table, i32 %v0",
        "  %r = load i32, ptr addrspace(4) %p",
    ]
    return f"@table = addrspace(4) constant [{size} x i32] [{values}]\n" + _kernel(lines, "%r")


SHAPES: dict[str, tuple[Callable[[int], str], int]] = {
    "long block": (long_block, 400),
    "many blocks": (many_blocks, 200),
    "deep nesting": (deep_nesting, 50),
    "nested loops": (nested_loops, 30),
    "high pressure": (high_pressure, 500),
    "unrolled stores": (unrolled_stores, 1000),
    "wide vector": (wide_vector, 1600),
    "call chain": (call_chain, 500),
    "large table": (large_table, 100_000),
}
