"""LLVM as a tool and as an oracle. It can abort, so its code generators run in a child process."""

import contextlib
import ctypes
import functools
import re
import resource
import subprocess
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from waveproof.specs.errors import Error
from waveproof.specs.llvm.prepare import LAYOUTS
from waveproof.specs.terms.evaluate import Lanes
from waveproof.verify.child import Died
from waveproof.verify.fuzz.program import KERNEL, FuzzProgram

_MOST_MEMORY = 4 << 30

_ID = re.compile(r"call i32 @llvm\.(?:amdgcn\.work(item|group)\.id|r600\.read\.t(idig|gid))\.x\(\)")
_GPU_ONLY = re.compile(
    r'^target .*|^declare .*|,? addrspace\(\d+\)|amdgpu_kernel|syncscope\("[^"]*"\)', re.M
)
_NOT_FOR_HOSTS = re.compile(r"@llvm\.(?:amdgcn|r600)\.|preserve-sign|bfloat")  # may need a library
# So SROA starts a word that it joins from pieces, and the interpreter would take all for poison.
_JOINED_FROM_UNDEF = re.compile(r"(= and i\d+) undef,")


def promote_variables(text: str) -> str:
    """The module after SROA, and without its unused values."""
    layout = LAYOUTS["r600" if 'triple = "r600"' in text else "amdgcn"]
    with (
        llvm.create_context() as context,
        llvm.parse_assembly(f'target datalayout = "{layout}"\n{text}', context) as module,
        llvm.PipelineTuningOptions() as options,
        llvm.PassBuilder(None, options) as builder,
        llvm.ModulePassManager() as passes,
    ):
        module.verify()
        passes.add_sroa_pass()
        passes.add_dead_code_elimination_pass()
        passes.add_strip_dead_prototype_pass()
        passes.run(module, builder)
        return _JOINED_FROM_UNDEF.sub(r"\1 0,", str(module))


@functools.cache
def _start_code_generators() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    with contextlib.suppress(RuntimeError):
        llvm.load_library_permanently("libgcc_s.so.1")  # for half and 128-bit arithmetic


def compile_for_gpu(text: str, triple: str, mcpu: str, features: str, llc: str) -> bytes:
    """A relocatable object, from the program `llc`, or else from llvmlite's code generator."""
    # On some R600 input LLVM allocates without end. This process is a child, and llc inherits it.
    with contextlib.suppress(ValueError):  # there is a lower limit already
        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    if llc:
        command = [llc, "-O2", f"-mcpu={mcpu}", f"-mattr={features}", "-filetype=obj", "-o", "-"]
        done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=60)
        if done.returncode:
            log = done.stderr.decode(errors="replace").strip()
            said = log.partition("\n")[0]
            if said.startswith("PLEASE") and (passes := re.findall("Running pass '.*?'", log)):
                said = f"a crash while r{passes[-1][1:]}"
            raise (Error if done.returncode > 0 else Died)(said or "llc crashed")
        return done.stdout
    _start_code_generators()
    target = llvm.Target.from_triple(triple)
    with (
        llvm.create_context() as context,
        llvm.parse_assembly(text, context) as module,
        target.create_target_machine(mcpu, features, reloc="pic", codemodel="default") as machine,
    ):
        module.data_layout = str(machine.target_data)
        return bytes(machine.emit_object(module))


def for_host(program: FuzzProgram) -> str:
    """The kernel as a function of one work-item, or nothing if it needs a GPU."""

    def read_id(found: re.Match[str]) -> str:
        return (
            "add i32 %host.item, 0"
            if found[1] == "item" or found[2] == "idig"
            else ("add i32 %host.group, 0")
        )

    is_flushed_r600 = "r600" in program.text and re.search(r"\b(?:float|half)\b", program.text)
    text = _GPU_ONLY.sub("", _ID.sub(read_id, program.text)).replace("addrspacecast", "bitcast")
    if is_flushed_r600 or _NOT_FOR_HOSTS.search(text):
        return ""
    text = re.sub(r"(@llvm\.mem\w+)[.\w]*", r"\1", text)
    return text.replace(f"@{KERNEL}(", f"@{KERNEL}(i32 %host.item, i32 %host.group, ")


def run_on_host(program: FuzzProgram, text: str, level: int) -> Lanes:
    """The output, after running the work-items one by one as host code."""
    _start_code_generators()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(opt=level)
    args = program.arguments()
    values: list[Any] = [
        ctypes.c_void_p(arg.ctypes.data)
        if isinstance(arg, np.ndarray)
        else np.ctypeslib.as_ctypes(np.array(arg))
        for arg in args
    ]
    with llvm.create_context() as context:
        module = llvm.parse_assembly(text, context)
        with llvm.create_mcjit_compiler(module, machine) as engine:
            engine.finalize_object()
            prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_uint32] * 2, *map(type, values))
            function = prototype(engine.get_function_address(KERNEL))
            for number in range(program.items):
                function(number % program.group_size, number // program.group_size, *values)
    output: Lanes = args[1]
    return output
