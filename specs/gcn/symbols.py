"""The names that assembly gives to the values of immediates and modifiers."""

from functools import cache

SDWA_SELECTS = ("BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD")
SDWA_UNUSED = ("UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE")
OUTPUT_MODIFIERS = ("mul:1", "mul:2", "mul:4", "div:2")
INTERPOLATION_PARAMETERS = ("p10", "p20", "p0")
CHANNELS = "xyzw"


@cache
def dpp_controls(generation: int) -> dict[int, str]:
    found = {
        value: "quad_perm:[" + ",".join(str(value >> 2 * lane & 3) for lane in range(4)) + "]"
        for value in range(0x100)
    }
    for base, name in ((0x100, "row_shl"), (0x110, "row_shr"), (0x120, "row_ror")):
        found |= {base + count: f"{name}:{count}" for count in range(1, 16)}
    found |= {0x140: "row_mirror", 0x141: "row_half_mirror"}
    if generation == 9:
        found |= {
            0x130: "wave_shl:1",
            0x134: "wave_rol:1",
            0x138: "wave_shr:1",
            0x13C: "wave_ror:1",
        }
        return found | {0x142: "row_bcast:15", 0x143: "row_bcast:31"}
    for base, name in ((0x150, "row_share"), (0x160, "row_xmask")):
        found |= {base + count: f"{name}:{count}" for count in range(16)}
    return found


@cache
def export_targets(generation: int) -> dict[int, str]:
    found = {number: f"mrt{number}" for number in range(8)} | {8: "mrtz"}
    found |= {12 + number: f"pos{number}" for number in range(4)}
    if generation >= 10:
        found |= {16: "pos4", 20: "prim"}
    if generation == 11:
        return found | {21: "dual_src_blend0", 22: "dual_src_blend1"}
    return found | {9: "null"} | {32 + number: f"param{number}" for number in range(32)}
