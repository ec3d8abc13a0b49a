"""The patches to tinygrad, which has no place for a plug-in."""

import ctypes
import re
from typing import Any, Self

from tinygrad import codegen, helpers
from tinygrad.codegen.opt import search
from tinygrad.device import Compiler
from tinygrad.engine import realize
from tinygrad.runtime.autogen import llvm
from tinygrad.runtime.support.compiler_llvm import AMDLLVMCompiler, cerr, expect

from waveproof import _api
from waveproof._hook import Hook, compile_with_witness, compiler_key
from waveproof.specs.errors import Error
from waveproof.specs.objects import elf as E
from waveproof.verify.check.verdict import Verdict

_FEATURES = "+cumode"  # what tinygrad asks of LLVM
_KERNEL_NAME = re.compile(r"(?:amdgpu_kernel void @|void .*?\b)(\w+)\(")
_MACHINE = slice(18, 20)  # of an ELF header


def _is_for_amd(binary: bytes) -> bool:
    return binary[:4] == E.MAGIC and int.from_bytes(binary[_MACHINE], "little") == E.EM_AMDGPU


def _optimised(compiler: Any, text: str) -> str:
    """The IR as a code generator gets it, after the passes that tinygrad runs."""
    data, module, error = text.encode(), llvm.LLVMModuleRef(), cerr()
    buffer = llvm.LLVMCreateMemoryBufferWithMemoryRangeCopy(data, len(data), b"src")
    try:
        expect(llvm.LLVMParseIRInContext(compiler.context, buffer, module, error), error)
    except RuntimeError as cause:
        raise Error(f"LLVM does not read tinygrad's IR: {cause}") from None
    try:
        expect(llvm.LLVMVerifyModule(module, llvm.LLVMReturnStatusAction, error), error)
        failure = llvm.LLVMRunPasses(module, compiler.passes, compiler.target_machine, compiler.pbo)
        expect(failure, "its passes failed")
        printed = llvm.LLVMPrintModuleToString(module)
        text = ctypes.string_at(printed).decode()
        llvm.LLVMDisposeMessage(printed)
        return text
    except RuntimeError as cause:
        raise Error(f"LLVM refuses tinygrad's IR: {cause}") from None
    finally:
        llvm.LLVMDisposeModule(module)


class TinygradHook(Hook):
    def __init__(self, check: bool, verify: bool, compile: bool, timeout: float | None) -> None:
        super().__init__("tinygrad")
        self._checks, self._proves, self._compiles = check, verify or compile, compile
        self._timeout = timeout

    def install(self) -> Self:
        return self._install(self._apply)

    def _apply(self) -> None:
        # A worker is a new interpreter, which would not have these patches.
        for module in (realize, search):
            self._patch(module, "get_worker_pool", lambda: None)
        programs = codegen.to_program_cache
        self._undo.callback(programs.update, dict(programs))
        self._undo.callback(programs.clear)
        programs.clear()

        theirs, cached = AMDLLVMCompiler.compile, Compiler.compile_cached

        def compile(compiler: Any, text: str) -> bytes:
            return self._judged_object(compiler, text, _ours if self._compiles else theirs)

        def compile_cached(compiler: Any, text: str) -> bytes:
            is_ours = self._compiles and isinstance(compiler, AMDLLVMCompiler)
            return self._judged_object(compiler, text, _ours_cached if is_ours else cached)

        self._patch(AMDLLVMCompiler, "compile", compile)
        self._patch(Compiler, "compile_cached", compile_cached)

    def _judged_object(self, compiler: Any, text: str, make: Any) -> bytes:
        binary: bytes = make(compiler, text)
        if not _is_for_amd(binary) or not (self._checks or self._proves):
            return binary
        has_ir = isinstance(compiler, AMDLLVMCompiler)
        if self._proves and not has_ir:
            cause = f"tinygrad's {type(compiler).__name__} has no LLVM IR to compile or prove"
            raise Error(f"{cause}: set DEV=AMD:LLVM")

        def judge() -> Verdict:
            if not self._proves:
                return _api.check(binary)
            return self._prove(binary, _optimised(compiler, text), self._timeout)

        named = _KERNEL_NAME.search(text)
        self._admit(named[1] if named else "a kernel", binary, text, judge)
        return binary


def _ours(compiler: Any, text: str) -> bytes:
    return compile_with_witness(_optimised(compiler, text), compiler.arch, _FEATURES).binary


def _ours_cached(compiler: Any, text: str) -> bytes:
    if compiler.cachekey is None:
        return _ours(compiler, text)
    table = f"{compiler.cachekey}_{compiler_key()}"
    binary: bytes | None = helpers.diskcache_get(table, text)
    if binary is None:
        helpers.diskcache_put(table, text, binary := _ours(compiler, text))
    return binary
