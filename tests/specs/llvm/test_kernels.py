"""The form in which kernels are read, and whole kernels in the interpreter."""

import re

import numpy as np
import pytest

import support
from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.ir.program import Atomic, Load, Scope, Space, Store
from waveproof.specs.llvm.reader import read_module
from waveproof.specs.terms.build import split_offset
from waveproof.specs.terms.operations import FLUSH
from waveproof.verify.interpret.interpreter import Undefined, interpret
from waveproof.verify.sim.local import Local

CASES = sorted((support.CASES).glob("*.ll"))
G, L, P = (f"ptr addrspace({space})" for space in (1, 3, 5))


def kernel(body, parameters="", rest="", attributes="", **options):
    text = f"""define amdgpu_kernel void @k({G} %out{parameters}) {attributes} {{
      entry:
        %id = call i32 @llvm.amdgcn.workitem.id.x()
        %mine = getelementptr i32, {G} %out, i32 %id
        {body}
        ret void
      }}
      {rest}"""
    return read_module(text, **options).kernels[0]


def statements(read, kind):
    return [s for block in read.blocks for s in block.statements if isinstance(s, kind)]


def run(read, count, *args, group=None):
    out = np.zeros(count, np.uint32)
    interpret(read, (count,), (group or count,), [out, *args])
    return out.tolist()


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
@pytest.mark.parametrize("track_poison", [False, True])
def test_cases_give_their_words(path, track_poison):
    header = dict(re.findall(r"^; (\w+): (.*)", path.read_text(), re.M))
    given, expected = ([int(word, 16) for word in header[key].split()] for key in ("in", "out"))
    out, size = np.zeros(len(expected), np.uint32), (int(header["threads"]),)
    read = read_module(path, track_poison=track_poison).kernels[0]
    interpret(read, size, size, [np.array(given, np.uint32), out])
    assert out.tolist() == expected


def test_arguments_are_laid_out_as_llc_does():
    parameters = ", i8 %a, <3 x i32> %b, ptr addrspace(4) byref({i8, i64}) %c, i16 %d"
    read = kernel("", parameters)
    assert [(a.offset, a.size) for a in read.arguments] == [
        (0, 8),
        (8, 1),
        (16, 16),
        (32, 16),
        (48, 2),
    ]
    assert (read.explicit_size, read.hidden_offset) == (50, 56)


def test_r600_arguments_follow_the_grid():
    text = f"""define amdgpu_kernel void @k({G} %out, i64 %a) {{
      %hidden = call ptr addrspace(7) @llvm.r600.implicitarg.ptr()
      %dimensions = load i32, ptr addrspace(7) %hidden
      %groups = call i32 @llvm.r600.read.ngroups.y()
      %both = mul i32 %dimensions, %groups
      store i32 %both, {G} %out
      ret void }}"""
    read, out = read_module(text).kernels[0], np.zeros(1, np.uint32)
    assert [a.offset for a in read.arguments] == [36, 44]
    assert read.flush_f32 and not statements(read, Load)
    interpret(read, (1, 10), (1, 2), [out, np.int64(0)])
    assert out[0] == 2 * 5


def test_a_vector_access_is_one_statement_and_dead_loads_go():
    read = kernel(f"""%v = load <3 x i16>, {G} %mine
        %dead = load i32, {G} %out
        %kept = load volatile i32, {G} %out
        store <3 x i16> %v, {G} %out""")
    loaded, volatile = statements(read, Load)
    assert (loaded.size, volatile.volatile) == (6, True)
    assert statements(read, Store)[0].value is loaded.result


def test_bases_and_spaces_are_followed_through_phis_and_casts():
    read = kernel(
        f"""%flat = addrspacecast {G} %in to ptr
        %other = addrspacecast {G} %out to ptr
        br label %loop
      loop:
        %p = phi ptr [%flat, %entry], [%next, %loop]
        %v = load i32, ptr %p
        %next = getelementptr i32, ptr %p, i32 1
        %again = icmp ne i32 %v, 0
        %global = select i1 %again, ptr %p, ptr %other
        %w = load i32, ptr %global
        %any = select i1 %again, ptr %p, ptr addrspacecast ({L} @lds to ptr)
        %x = load i32, ptr %any
        %sum = add i32 %w, %x
        store i32 %sum, {G} %mine
        br i1 %again, label %loop, label %done
      done:""",
        f", {G} noalias readonly %in",
        "@lds = addrspace(3) global i32 poison",
    )
    assert [(s.space, s.base, s.invariant) for s in statements(read, Load)] == [
        (Space.GLOBAL, "arg1", True),
        (Space.GLOBAL, "", False),
        (Space.FLAT, "", False),
    ]


@pytest.mark.parametrize(
    ("expression", "op"),
    [
        ("fdiv float %a, %b", "fdiv"),
        ("fdiv float %a, %b, !fpmath !{float 2.5}", "fdiv_2.5ulp"),
        ("fdiv afn float %a, %b", "fdiv_fast"),
        ("call float @llvm.sqrt.f32(float %a), !fpmath !{float 3.0}", "fsqrt_1ulp"),
        ("call float @llvm.minnum(float nofpclass(nan) %a, float %b)", "fmin"),
        ("call float @llvm.minnum(float nofpclass(nan) %a, float nofpclass(nan) %b)", "fmin_ieee"),
        ("fadd float %product, %b", "fadd"),
        ("fadd contract float %product, %b", "fmuladd"),
        ("fadd contract float %product, %product", "fadd"),
    ],
)
def test_flags_pick_loose_operations(expression, op):
    read = kernel(
        f"%product = fmul contract float %a, %b\n %r = {expression}\n store float %r, {G} %out",
        ", float %a, float %b",
        attributes='"denormal-fp-math-f32"="preserve-sign,preserve-sign"',
    )
    value = statements(read, Store)[0].value
    assert (value.op, value.value) == (op, FLUSH)


def test_a_failed_exchange_can_strengthen_the_ordering():
    read = kernel(f'cmpxchg {G} %out, i32 0, i32 1 syncscope("workgroup-one-as") release acquire')
    (atomic,) = statements(read, Atomic)
    assert (atomic.ordering, atomic.scope) == ("acq_rel", Scope.GROUP)


def test_a_branch_to_unreachable_goes_unless_poison_is_tracked():
    body = f"""%bad = icmp eq i32 %id, 3
        br i1 %bad, label %never, label %fine
      never:
        unreachable
      fine:
        store i32 1, {G} %mine"""
    assert len(kernel(body).blocks) == 1
    with pytest.raises(Undefined, match=r"work-item \(3, 0, 0\)"):
        run(kernel(body, track_poison=True), 4)


def test_a_long_switch():
    targets = {number: number * 7 % 6 for number in range(1, 24, 2)} | {0: 2, 4: 4}
    cases = " ".join(f"i32 {number}, label %c{to}" for number, to in targets.items())
    blocks = "\n".join(f"c{to}: br label %join" for to in range(6))
    values = ", ".join(f"[{to + 10}, %c{to}]" for to in range(6))
    read = kernel(f"""switch i32 %id, label %join [{cases}]
        {blocks}
      join:
        %v = phi i32 [99, %entry], {values}
        store i32 %v, {G} %mine""")
    assert run(read, 26) == [targets.get(number, 89) + 10 for number in range(26)]


@pytest.mark.parametrize("length", ["0", "7", "300", "%n"])
@pytest.mark.parametrize(
    ("call", "to", "start"), [("memcpy", 512, 4), ("memmove", 8, 4), ("memmove", 4, 8)]
)
def test_copies(call, to, start, length):
    read = kernel(
        f"""%to = getelementptr i8, {G} %out, i32 {to}
        %from = getelementptr i8, {G} %out, i32 {start}
        call void @llvm.{call}.p1.p1.i64({G} align 4 %to, {G} align 4 %from, i64 {length}, i1 0)
        %end = getelementptr i8, {G} %out, i32 900
        call void @llvm.memset.p1.i64({G} align 4 %end, i8 9, i64 {length}, i1 0)""",
        ", i64 %n",
        track_poison=True,
    )
    count = 43 if length == "%n" else int(length)
    data = np.random.default_rng(0).integers(0, 256, 1200, np.uint8)
    expected = data.copy()
    expected[to : to + count], expected[900 : 900 + count] = data[start : start + count], 9
    interpret(read, (1,), (1,), [data, np.int64(count)])
    assert (data == expected).all()


def test_lds_barriers_and_atomics_in_several_groups():
    read = kernel(
        f"""%slot = getelementptr i32, {L} @dynamic, i32 %id
        store i32 %id, {L} %slot
        call void @llvm.amdgcn.s.barrier()
        %opposite = sub i32 63, %id
        %theirs = getelementptr i32, {L} @dynamic, i32 %opposite
        %v = load i32, {L} %theirs
        atomicrmw add {G} %mine, i32 %v monotonic""",
        rest="@dynamic = external addrspace(3) global [0 x i32]",
        track_poison=True,
    )
    assert run(read, 192, Local(256), group=64)[:64] == [3 * (63 - n) for n in range(64)]


def test_private_memory_starts_as_poison_and_has_bounds():
    read = kernel(
        f"""%a = alloca [2 x i32], addrspace(5)
        %b = alloca [2 x i32], addrspace(5)
        store volatile i32 1, {P} %b
        store i32 5, {P} %a
        %p = getelementptr i32, {P} %a, i32 %id
        %v = load i32, {P} %p
        store i32 %v, {G} %mine""",
        track_poison=True,
    )
    outcome = interpret(read, (2,), (2,), [np.zeros(2, np.uint32)])
    assert outcome.poison[0].tolist() == [False] * 4 + [True] * 4
    with pytest.raises(Undefined, match="outside the 8 bytes of private0"):
        run(read, 3)


def test_lanes_meet_again_after_a_loop():
    read = kernel(f"""br label %loop
      loop:
        %n = phi i32 [0, %entry], [%next, %latch]
        %stop = icmp eq i32 %n, %id
        br i1 %stop, label %done, label %latch
      latch:
        %next = add i32 %n, 1
        br label %loop
      done:
        %all = call i32 @llvm.amdgcn.ballot.i32(i1 true)
        store i32 %all, {G} %mine""")
    assert run(read, 34) == [0xFFFFFFFF] * 32 + [3] * 2


def test_an_endless_loop_is_stopped():
    read = kernel("br label %loop\n loop: br label %loop\n never:")
    with pytest.raises(Error, match="did not end within 50 blocks"):
        interpret(read, (1,), (1,), [None], max_steps=50)


@pytest.mark.parametrize(
    ("body", "rest", "cause"),
    [
        ("call void @f()", "declare void @f()", "the function f is not defined"),
        ("%f = load ptr, ptr null\n call void %f()", "", "indirect calls"),
        ("call void @_Z4read14ocl_image2d_ro()", "declare void @_Z4read14ocl_image2d_ro()",
         "images"),
        ("%a = alloca i32, i32 %id, addrspace(5)\n store volatile i8 0, ptr addrspace(5) %a", "",
         "constant size"),
        ("store fp128 0xL0, ptr null", "", "the type fp128"),
        ("store i8 0, ptr addrspace(2) null", "", "address space 2"),
        (f"store i8 0, {G} @g", "@g = external addrspace(1) global i8", "@g is not defined"),
        (f"store i8 0, {G} @g",
         "@g = addrspace(1) global i32 ptrtoint (ptr addrspace(1) @g to i32)",
         "neither a constant nor"),
        ("call i32 @llvm.r600.read.tgid.x()", "", "does not exist on r600"),
    ],
)  # fmt: skip
def test_refusals_name_function_instruction_and_cause(body, rest, cause):
    with pytest.raises(Unsupported, match=f"^in function k: `.+`: .*{cause}"):
        kernel(body, rest=rest)


def test_recursion_is_refused():
    with pytest.raises(Unsupported, match=r"in function f: `call void @f\(\)`: recursion"):
        kernel("call void @f()", rest="define void @f() {\n call void @f()\n ret void }")


@pytest.mark.parametrize(
    ("index", "extension", "offset"),
    [
        ("add nsw i32 %a, -3", "sext", -12),
        ("or disjoint i32 %a, 1", "zext", 4),
        ("shl nsw i32 %next, 2", "sext", 16),
        ("add i32 %a, 1", "sext", 0),
        ("add nsw i32 %a, 1", "zext", 0),
        ("shl i32 %next, 2", "sext", 0),
    ],
)
def test_a_constant_leaves_an_index_only_if_flags_allow(index, extension, offset):
    read = kernel(
        f"""%next = add nsw i32 %a, 1
        %narrow = {index}
        %wide = {extension} i32 %narrow to i64
        %p = getelementptr i32, {G} %out, i64 %wide
        store i32 0, {G} %p""",
        ", i32 %a",
    )
    assert split_offset(statements(read, Store)[0].address)[1] == offset
