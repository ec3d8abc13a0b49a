"""The dense matrix instructions with f32, f16, bf16 and i8 inputs, and where their elements lie.

One computes D = A * B + C for each of its blocks, from the registers of a whole wave. The shapes
are those of LLVM 22's IntrinsicsAMDGPU.td. The layouts and the three modifiers are as AMD's Matrix
Instruction Calculator (github.com/ROCm/amd_matrix_instruction_calculator) gives them for CDNA 3.
"""

from typing import NamedTuple

LANES = 64
MODIFIERS = ("cbsz", "abid", "blgp")

_INPUT_BITS = {"f32": 32, "f16": 16, "bf16": 16, "i8": 8}
_ROWS_TOGETHER = 4  # a lane has this many adjacent rows of a column of C and D
_LANE_GROUP = 16
# For each `blgp`, the group of lanes from which each of the four groups takes its part of B.
_B_GROUPS = ("0123", "0101", "2323", "1230", "0000", "1111", "2222", "3333")


class Matrix(NamedTuple):
    """In each block, A has `size` rows of `depth` elements, and B as many columns."""

    intrinsic: str  # after `llvm.amdgcn.mfma.`
    size: int
    depth: int
    blocks: int
    input: str

    @property
    def output(self) -> str:
        return "i32" if self.input == "i8" else "f32"

    @property
    def mnemonic(self) -> str:
        blocks = f"_{self.blocks}b" if self.blocks > 1 else ""
        return f"v_mfma_{self.output}_{self.size}x{self.size}x{self.depth}{blocks}_{self.input}"

    @property
    def inputs_per_lane(self) -> int:
        return self.size * self.depth * self.blocks // LANES

    @property
    def input_words(self) -> int:
        """The registers of A, and of B."""
        return self.inputs_per_lane * _INPUT_BITS[self.input] // 32

    @property
    def output_words(self) -> int:
        """The registers of C, and of D."""
        return self.size * self.size * self.blocks // LANES

    def accepts(self, cbsz: int, abid: int, blgp: int) -> bool:
        """Whether the modifiers have a documented meaning for this shape."""
        has_patterns = self.blocks > 1 or self.input == "f32"
        shares_a = cbsz < self.blocks.bit_length() and abid < 1 << cbsz
        return shares_a and blgp < (len(_B_GROUPS) if has_patterns else 1)

    def place_in_a(self, block: int, row: int, k: int, cbsz: int, abid: int) -> tuple[int, int]:
        """The lane, and the position in it. Each run of 2**cbsz blocks uses its block `abid`."""
        return self._input_place(block >> cbsz << cbsz | abid, row, k)

    def place_in_b(self, block: int, column: int, k: int, blgp: int) -> tuple[int, int]:
        lane, position = self._input_place(block, column, k)
        group, within = divmod(lane, _LANE_GROUP)
        return int(_B_GROUPS[blgp][group]) * _LANE_GROUP + within, position

    def place_in_d(self, block: int, row: int, column: int) -> tuple[int, int]:
        """The lane and the register, which are the same for C."""
        run, within = divmod(block * self.size + row, _ROWS_TOGETHER)
        registers, lanes = divmod(run, LANES // self.size)
        return lanes * self.size + column, registers * _ROWS_TOGETHER + within

    def _input_place(self, block: int, line: int, k: int) -> tuple[int, int]:
        part, position = divmod(k, self.inputs_per_lane)
        return (part * self.blocks + block) * self.size + line, position


MATRICES = (
    Matrix("f32.32x32x1f32", 32, 1, 2, "f32"),
    Matrix("f32.16x16x1f32", 16, 1, 4, "f32"),
    Matrix("f32.4x4x1f32", 4, 1, 16, "f32"),
    Matrix("f32.32x32x2f32", 32, 2, 1, "f32"),
    Matrix("f32.16x16x4f32", 16, 4, 1, "f32"),
    Matrix("f32.32x32x4f16", 32, 4, 2, "f16"),
    Matrix("f32.16x16x4f16", 16, 4, 4, "f16"),
    Matrix("f32.4x4x4f16", 4, 4, 16, "f16"),
    Matrix("f32.32x32x8f16", 32, 8, 1, "f16"),
    Matrix("f32.16x16x16f16", 16, 16, 1, "f16"),
    Matrix("f32.32x32x4bf16.1k", 32, 4, 2, "bf16"),
    Matrix("f32.16x16x4bf16.1k", 16, 4, 4, "bf16"),
    Matrix("f32.4x4x4bf16.1k", 4, 4, 16, "bf16"),
    Matrix("f32.32x32x8bf16.1k", 32, 8, 1, "bf16"),
    Matrix("f32.16x16x16bf16.1k", 16, 16, 1, "bf16"),
    Matrix("i32.32x32x4i8", 32, 4, 2, "i8"),
    Matrix("i32.16x16x4i8", 16, 4, 4, "i8"),
    Matrix("i32.4x4x4i8", 4, 4, 16, "i8"),
    Matrix("i32.32x32x16.i8", 32, 16, 1, "i8"),
    Matrix("i32.16x16x32.i8", 16, 32, 1, "i8"),
)
BY_INTRINSIC = {f"amdgcn.mfma.{matrix.intrinsic}": matrix for matrix in MATRICES}
BY_MNEMONIC = {matrix.mnemonic: matrix for matrix in MATRICES}
