"""Small kernels, llc's code for them, and the search for a proof of it."""

import re

import waveproof
from support import tool
from support.mutants import build_with_llc
from waveproof.specs.llvm.prepare import prepare
from waveproof.specs.objects.reader import read_code_object
from waveproof.specs.r600.encoding.objects import read_object
from waveproof.verify.check.unaided.goal import Goal
from waveproof.verify.search import r600
from waveproof.verify.search.gcn import Search
from waveproof.verify.search.limits import Limits


def llc(text, mcpu="gfx1100", level="-O2", filetype="obj"):
    tool("llc-22")
    return build_with_llc(text, mcpu, level, filetype)


def search_object(ir, binary, **limits):
    """The search for a proof alone, with no hunt and no check of legality."""
    goal = Goal(prepare(ir, (), "", "k")[0], "k", read_code_object(binary))
    return goal.verdict(lambda goal: Search(goal, Limits(**limits), []).run())


def search_r600(ir, binary, mcpu, **limits):
    goal = Goal(prepare(ir, (), "r600--", "k")[0], "k", read_object(binary, mcpu))
    return goal.verdict(lambda goal: r600.search(goal, Limits(**limits), []))


def search(ir, compiled, *options, **limits):
    return search_object(ir, llc(compiled, *options), **limits)


def edited(ir, pattern, replacement, mcpu="gfx1100", level="-O2"):
    """llc's code, with the first match in its listing replaced."""
    listing = re.sub(r"(?m)^\s*(;|s_delay_alu).*\n", "", llc(ir, mcpu, level, "asm").decode())
    changed, count = re.subn(pattern, replacement, listing, count=1)
    assert count, listing
    return waveproof.assemble(changed, mcpu=mcpu)


def kernel(body):
    return f"""
    define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
    entry:
      %t = call i32 @llvm.amdgcn.workitem.id.x()
      %src = getelementptr i32, ptr addrspace(1) %in, i32 %t
      %dst = getelementptr i32, ptr addrspace(1) %out, i32 %t
      %x = load i32, ptr addrspace(1) %src
      {body}
      ret void
    }}
    define internal i32 @triple(i32 %x) noinline {{
      %r = mul i32 %x, 3
      ret i32 %r
    }}"""


def stores(computation):
    return kernel(f"{computation}\nstore i32 %r, ptr addrspace(1) %dst")
