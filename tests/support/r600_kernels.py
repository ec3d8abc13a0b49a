"""Kernels for the R600 tests, and how they are judged."""

import subprocess

import numpy as np

import support
import waveproof
from support import backend_kernels, tool
from waveproof.specs.llvm.reader import read_module
from waveproof.verify.interpret.interpreter import interpret

CHIPS = ["cypress", "cayman"]
CASES = support.CASES / "r600"
ITEMS = 80  # more than a wave, and not a whole number of them

_HEADER = 'target datalayout = "e-p:32:32-i64:64-n32:64-S32-A5-G1"\ntarget triple = "r600"\n'


def for_r600(text):
    return _HEADER + text.replace("amdgcn.workitem.id", "r600.read.tidig")


def kernel(body, declarations=""):
    """`%t` is the work-item, `%x` its input word, `%u` a word that all share, `%dst` its output."""
    return for_r600(backend_kernels.kernel(body, declarations=declarations))


def outputs(binary, **options):
    out = np.zeros(8 * ITEMS, np.uint32)
    waveproof.run(binary, "k", (ITEMS,), (ITEMS,), [backend_kernels.inputs(), out], **options)
    return out.tolist()


def expected(text):
    out = np.zeros(8 * ITEMS, np.uint32)
    interpret(read_module(text).kernels[0], (ITEMS,), (ITEMS,), [backend_kernels.inputs(), out])
    assert out.any()
    return out.tolist()


def proved(text, mcpu, **options):
    """Not even a disputed rule may be broken."""
    built = waveproof.compile(text, mcpu=mcpu, verify=True, **options)
    assert (built.verdict.status, built.verdict.findings) == ("proved", ())
    return built


def compile_and_compare(text, mcpu, **options):
    built = proved(text, mcpu, **options)
    assert outputs(built.binary) == expected(text)
    return built


def llc(text, mcpu, filetype="obj"):
    command = [tool("llc-22"), "-O2", f"-mcpu={mcpu}", f"-filetype={filetype}", "-o", "-"]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout


# A loop that lanes leave at different times, round a branch, with every kind of memory.
BUSY = kernel(
    """
  %array = alloca [6 x i32], align 4, addrspace(5)
  call void @llvm.memset.p5.i32(ptr addrspace(5) align 4 %array, i8 3, i32 24, i1 false)
  %mine = getelementptr i32, ptr addrspace(3) @shared, i32 %t
  store i32 %x, ptr addrspace(3) %mine
  store i32 %u, ptr addrspace(1) %dst
  call void @llvm.r600.group.barrier()
  %mirror = sub i32 79, %t
  %theirs = getelementptr i32, ptr addrspace(3) @shared, i32 %mirror
  %y = load i32, ptr addrspace(3) %theirs
  %trips = and i32 %x, 3
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %join ]
  %a = phi i32 [ %x, %entry ], [ %b, %join ]
  %b = phi i32 [ %y, %entry ], [ %c, %join ]
  %is = icmp slt i32 %a, %b
  br i1 %is, label %left, label %right
left:
  %at = getelementptr i32, ptr addrspace(4) @table, i32 %i
  %k = load i32, ptr addrspace(4) %at
  %l = mul i32 %k, %a
  br label %join
right:
  %cell = getelementptr i32, ptr addrspace(5) %array, i32 %i
  store i32 %b, ptr addrspace(5) %cell
  %r = xor i32 %a, %u
  br label %join
join:
  %c = phi i32 [ %l, %left ], [ %r, %right ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %i, %trips
  br i1 %more, label %loop, label %done
done:
  %last = getelementptr i32, ptr addrspace(5) %array, i32 %trips
  %kept = load i32, ptr addrspace(5) %last
  %before = load volatile i32, ptr addrspace(1) %dst
  %s = add i32 %kept, %c
  %v = sub i32 %s, %a
  %w = xor i32 %v, %before
  store i32 %w, ptr addrspace(1) %dst
  ret void
""",
    """
@shared = internal addrspace(3) global [80 x i32] undef, align 4
@table = internal addrspace(4) constant [4 x i32] [i32 5, i32 7, i32 11, i32 13], align 4
""",
)
