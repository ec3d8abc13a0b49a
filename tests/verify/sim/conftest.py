"""Kernels written by hand, and assembled by LLVM so that no part of waveproof's own is trusted."""

import subprocess

import pytest

from support import tool
from waveproof.specs.objects.reader import read_code_object


@pytest.fixture(scope="session")
def assemble():
    """Gives a code object with one kernel, `k`. Its arguments are at s[0:1], unless it asks for
    other user SGPRs, and the group's id follows them."""

    def assemble(body, mcpu="gfx1100", wave_size=32, **fields):
        fields = {
            "next_free_vgpr": 32,
            "next_free_sgpr": 32,
            "user_sgpr_kernarg_segment_ptr": 1,
            "float_denorm_mode_32": 3,
            **({} if mcpu.startswith("gfx9") else {"wavefront_size32": int(wave_size == 32)}),
            **fields,
        }
        directives = "".join(f".amdhsa_{name} {value}\n" for name, value in fields.items())
        text = (
            f".globl k\n.p2align 8\n.type k,@function\nk:\n{body}\ns_endpgm\n"
            f".rodata\n.p2align 6\n.amdhsa_kernel k\n{directives}.end_amdhsa_kernel\n"
        )
        command = [
            tool("llvm-mc-22"),
            "-triple=amdgcn-amd-amdhsa",
            f"-mcpu={mcpu}",
            "-filetype=obj",
        ]
        features = ["+wavefrontsize64"] * (wave_size == 64) + ["+real-true16"] * (mcpu == "gfx1100")
        command.append(f"-mattr={','.join(features)}")
        done = subprocess.run(command, input=text.encode(), capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return read_code_object(done.stdout)

    return assemble
