"""OpenCL C to LLVM IR, through the user's clang and, for built-in functions, libclc."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from waveproof._family import CompileRequest
from waveproof._inputs import read_text
from waveproof._targets import architecture, family_of_chip
from waveproof.specs.errors import Error

# Newer IR than release 22's may not parse, and older clangs than 15 lack code object version 5.
_CLANGS = ("clang-22", "clang", *(f"clang-{release}" for release in range(21, 14, -1)))
_LIBCLC_FOLDERS = ("/usr/lib/clc", "/usr/lib64/clc", "/usr/share/clc", "/usr/local/share/clc")
_MISSING_BUILT_IN = re.compile(r"^declare [^@\n]*@_Z(\d+)(\w+)", re.M)


def to_ir(
    source: Path, request: CompileRequest, options: Sequence[str], has_libraries: bool
) -> str:
    if not request.mcpu:
        raise Error("OpenCL C names no chip: choose one with --mcpu")
    name = str(source).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    text = f'#line 1 "{name}"\n{read_text(source, str(source), "OpenCL C")}'
    clang = next(filter(None, map(shutil.which, _CLANGS)), None)
    if clang is None:
        raise Error(f"{source} needs clang: install it (on Debian, clang-22 and libclc-22)")

    triple = family_of_chip(request.mcpu).TRIPLE
    is_gcn = architecture(triple) == "amdgcn"
    command = [
        *(clang, "-x", "cl", "-cl-std=CL1.2", "-O2", "-S", "-emit-llvm", "-nogpulib", "-w"),
        *("-target", triple, f"-mcpu={request.mcpu}", "-fno-discard-value-names"),
        *("-include", str(Path(__file__).with_suffix(".h")), "-iquote", str(source.parent)),
        *("-D__OPENCL_VERSION__=__OPENCL_C_VERSION__", *options, "-", "-o", "-"),
        *(["-mcode-object-version=5"] if is_gcn else []),
    ]
    ir = _clang(command, text)
    if missing := _MISSING_BUILT_IN.search(ir):
        library = _libclc(f"{triple}.bc" if is_gcn else f"{request.mcpu}-{triple}.bc")
        if library:
            return _clang([*command, "-Xclang", "-mlink-builtin-bitcode", "-Xclang", library], text)
        if not has_libraries:
            raise Error(
                f"{source} calls {missing[2][: int(missing[1])]}, which needs libclc: install it"
                " (on Debian, libclc-22), or name its folder in WAVEPROOF_LIBCLC"
            )
    return ir


def _libclc(file_name: str) -> str | None:
    chosen = os.environ.get("WAVEPROOF_LIBCLC")
    paths = (Path(folder, file_name) for folder in ([chosen] if chosen else _LIBCLC_FOLDERS))
    return next((str(path) for path in paths if path.is_file()), None)


def _clang(command: list[str], text: str) -> str:
    try:
        done = subprocess.run(
            command, input=text.encode(errors="surrogateescape"), capture_output=True
        )
    except OSError as error:
        raise Error(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        raise Error(done.stderr.decode(errors="replace").strip() or f"{command[0]} failed")
    return done.stdout.decode(errors="replace")
