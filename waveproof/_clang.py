"""OpenCL C and HIP to LLVM IR, through the user's clang and, for OpenCL's functions, libclc."""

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
_HEADERS = Path(__file__).with_name("_include")
_INCLUDED = re.compile(r"^\.+ (.*)\n|^Multiple include guards.*\n(?:/.*\n)*", re.M)  # by -H
_MISSING_BUILT_IN = re.compile(r"^declare [^@\n]*@_Z(\d+)(\w+)", re.M)


def to_ir(
    source: Path,
    language: str,
    request: CompileRequest,
    options: Sequence[str],
    has_libraries: bool,
) -> tuple[str, tuple[str, ...]]:
    """The IR, and the files that the source includes."""
    if not request.mcpu:
        raise Error(f"{language} names no chip: choose one with --mcpu")
    name = str(source).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    text = f'#line 1 "{name}"\n{read_text(source, str(source), language)}'
    clang = next(filter(None, map(shutil.which, _CLANGS)), None)
    if clang is None:
        raise Error(f"{source} needs clang: install it (on Debian, clang-22 and libclc-22)")

    triple = family_of_chip(request.mcpu).TRIPLE
    is_gcn = architecture(triple) == "amdgcn"
    if language == "HIP" and not is_gcn:
        raise Error(f"HIP cannot be compiled for {request.mcpu}")
    command = [
        *(clang, "-O2", "-S", "-emit-llvm", "-nogpulib", "-w", "-H", "-fno-discard-value-names"),
        *(_hip_options(request) if language == "HIP" else _opencl_options(request, triple)),
        *("-iquote", str(source.parent), *options, "-", "-o", "-"),
        *([f"-mcode-object-version={request.code_object_version or 5}"] if is_gcn else []),
    ]
    ir, headers = _clang(command, text)
    if language != "HIP" and (missing := _MISSING_BUILT_IN.search(ir)):
        library = _libclc(f"{triple}.bc" if is_gcn else f"{request.mcpu}-{triple}.bc")
        if library:
            return _clang([*command, "-Xclang", "-mlink-builtin-bitcode", "-Xclang", library], text)
        if not has_libraries:
            raise Error(
                f"{source} calls {missing[2][: int(missing[1])]}, which needs libclc: install it"
                " (on Debian, libclc-22), or name its folder in WAVEPROOF_LIBCLC"
            )
    return ir, headers


def _opencl_options(request: CompileRequest, triple: str) -> list[str]:
    return [
        *("-x", "cl", "-cl-std=CL1.2", "-target", triple, f"-mcpu={request.mcpu}"),
        *("-include", str(_HEADERS / "opencl.h"), "-D__OPENCL_VERSION__=__OPENCL_C_VERSION__"),
    ]


def _hip_options(request: CompileRequest) -> list[str]:
    return [
        *("-x", "hip", "--cuda-device-only", "-nogpuinc", f"--offload-arch={request.mcpu}"),
        *("-fuse-cuid=none", "-isystem", str(_HEADERS), "-include", "hip/hip_runtime.h"),
        *["-mwavefrontsize64"] * ("+wavefrontsize64" in request.mattr),
    ]


def _libclc(file_name: str) -> str | None:
    chosen = os.environ.get("WAVEPROOF_LIBCLC")
    paths = (Path(folder, file_name) for folder in ([chosen] if chosen else _LIBCLC_FOLDERS))
    return next((str(path) for path in paths if path.is_file()), None)


def _clang(command: list[str], text: str) -> tuple[str, tuple[str, ...]]:
    try:
        done = subprocess.run(
            command, input=text.encode(errors="surrogateescape"), capture_output=True
        )
    except OSError as error:
        raise Error(f"cannot run {command[0]}: {error.strerror}") from None
    said = os.fsdecode(done.stderr)
    if done.returncode:
        raise Error(_INCLUDED.sub("", said).strip() or f"{command[0]} failed")
    return done.stdout.decode(errors="replace"), tuple(filter(None, _INCLUDED.findall(said)))
