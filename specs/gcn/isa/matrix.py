"""The matrix instructions of each instruction set, and where their elements lie.

One computes D = A * B + C for each of its blocks, from the registers of a whole wave. The
intrinsics are those of LLVM 22's IntrinsicsAMDGPU.td. The layouts and the modifiers are as AMD's
Matrix Instruction Calculator (github.com/ROCm/amd_matrix_instruction_calculator) gives them.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.ir.program import MatrixProduct
from waveproof.specs.terms.float_formats import FNUZ_BYTES, MIXED_FORMATS, OCP_BYTES, SMALL_FORMATS

# An `iu` type is signed or not as a control says.
BITS = {"f64": 64, "f32": 32, "xf32": 32, "i32": 32, "i8": 8, "iu8": 8, "iu4": 4}
BITS |= {name: format.width for name, format in SMALL_FORMATS.items()}

FORMAT_MODIFIERS = ("cbsz", "blgp")

_LANE_GROUP = 16
# For each `blgp`, the group of lanes from which each of the four groups takes its part of B.
_B_GROUPS = ("0123", "0101", "2323", "1230", "0000", "1111", "2222", "3333")


class Control(NamedTuple):
    """A constant of the intrinsic: what it steers, and the bits of a modifier that hold it."""

    role: str  # a field of `Setting`
    modifier: str
    low: int = 0
    width: int = 1


class Setting(NamedTuple):
    """What the controls of one operation say."""

    shared: int = 0  # each run of 2**shared blocks uses the A of its block `chosen`
    chosen: int = 0
    pattern: int = 0  # of `_B_GROUPS`
    negated: int = 0  # a bit for each of A, B and C
    first_indices: int = 0  # unless this is 0, `index_set` counts for nothing
    index_set: int = 0
    signed_a: int = 0
    signed_b: int = 0
    saturates: int = 0
    high: int = 0  # the half of each word that holds a 16-bit element of C and D
    odd_scales: int = 0  # a bit for each of A and B: its scale is byte 1 or 3 of its word
    high_scales: int = 0  # the same for byte 2 or 3


class Matrix(NamedTuple):
    """In each block, A has `size` rows of `depth` elements, and B as many columns.

    A sparse A holds two of each four elements, and a word of indices says which. A and B stand
    `copies` times in the wave. A lane has `run` adjacent rows of a column of C and D.
    """

    mnemonic: str
    intrinsic: str  # after `llvm.amdgcn.`
    size: int
    depth: int
    blocks: int
    a: str
    b: str
    output: str
    controls: tuple[Control, ...]
    lanes: int = 64
    copies: int = 1
    run: int = 4
    is_sparse: bool = False
    keeps_apart: bool = False  # D may overlap neither factor, and C only as a whole
    is_folded: bool = False  # the upper 32 lanes have the second half of what 32 lanes would hold
    flushes: bool = False  # subnormal factors, addends and results count as zeros
    is_split: bool = False  # a factor of 8 words has the upper half of the depth in its last 4
    is_scaled: bool = False  # a lane has a power of two for each factor, for 32 elements of a line
    formats: tuple[int, ...] = ()  # the `cbsz` and `blgp` by which a mnemonic means this row

    @property
    def b_elements(self) -> int:
        """In one lane."""
        return self.size * self.depth * self.blocks * self.copies // self.lanes

    @property
    def a_elements(self) -> int:
        return self.b_elements >> self.is_sparse

    @property
    def pads_halves(self) -> bool:
        """Whether C and D have elements of 16 bits, each with a word to itself."""
        return BITS[self.output] == 16 and self.copies > 1

    @property
    def output_words(self) -> int:
        bits = BITS[self.output] << self.pads_halves
        return self.size * self.size * self.blocks // self.lanes * bits // 32

    @property
    def operand_words(self) -> tuple[int, int, int, int]:
        """The registers of A, of B, of C, and of the indices or the two scales."""
        a, b = self.a_elements * BITS[self.a] // 32, self.b_elements * BITS[self.b] // 32
        return a, b, self.output_words, self.is_sparse + 2 * self.is_scaled

    def setting(self, constants: Sequence[int]) -> Setting | None:
        """None unless these values of the controls have a documented meaning for this shape."""
        given = list(zip(self.controls, constants, strict=True))
        setting = Setting(**{control.role: value for control, value in given})
        is_known = (
            not any(value >> control.width for control, value in given)
            and setting.shared < self.blocks.bit_length()
            and setting.chosen < 1 << setting.shared
            and setting.index_set * 2 * self.a_elements < 32
        )
        return setting if is_known else None

    def place_in_a(self, block: int, row: int, k: int, setting: Setting) -> tuple[int, int]:
        """The lane, and the position in it. `k` counts only the elements that A holds."""
        block = block >> setting.shared << setting.shared | setting.chosen
        return self._input_place(block, row, *self._part(k, self.a_elements, self.a))

    def place_in_b(self, block: int, column: int, k: int, setting: Setting) -> tuple[int, int]:
        lane, position = self._input_place(block, column, *self._part(k, self.b_elements, self.b))
        group, within = divmod(lane, _LANE_GROUP)
        return int(_B_GROUPS[setting.pattern][group]) * _LANE_GROUP + within, position

    def place_in_d(self, block: int, row: int, column: int) -> tuple[int, int]:
        """The same for C. With runs of one row, the blocks take turns."""
        line = row * self.blocks + block if self.run == 1 else block * self.size + row
        run, within = divmod(line, self.run)
        registers, lanes = divmod(run, self.lanes // self.size)
        if self.is_folded:
            lanes = lanes // 2 + lanes % 2 * 2
        return lanes * self.size + column, registers * self.run + within

    def _part(self, k: int, elements: int, type: str) -> tuple[int, int]:
        """Which of the lanes of a line has an element, and where."""
        if not self.is_split or elements * BITS[type] < 256:
            return divmod(k, elements)
        half, k = divmod(k, self.depth // 2)
        part, position = divmod(k, elements // 2)
        return part, half * elements // 2 + position

    def _input_place(self, block: int, line: int, part: int, position: int) -> tuple[int, int]:
        return (part * self.blocks + block) * self.size + line, position


_SHARING = (Control("shared", "cbsz", 0, 3), Control("chosen", "abid", 0, 4))
_PATTERNS = (*_SHARING, Control("pattern", "blgp", 0, 3))
_NO_PATTERN = (*_SHARING, Control("pattern", "blgp", 0, 0))
_NO_CONTROL = tuple(each._replace(width=0) for each in _PATTERNS)
_NEGATING = (*_NO_CONTROL[:2], Control("negated", "blgp", 0, 3))
_INDEX_SETS = (Control("first_indices", "cbsz", 0, 2), Control("index_set", "abid", 0, 2))
_SCALE_BYTES = (Control("odd_scales", "op_sel", 0, 2), Control("high_scales", "op_sel_hi", 0, 2))
_HALF = (Control("high", "op_sel", 2),)
_SIGNS = (
    Control("signed_a", "neg_lo"),
    Control("signed_b", "neg_lo", 1),
    Control("saturates", "clamp"),
)
_BYTE_PAIRS = [f"{a}_{b}" for a in FNUZ_BYTES for b in FNUZ_BYTES]


def _mfma(shapes: str, types: str, suffix: str, output: str = "f32") -> Iterable[Matrix]:
    """A shape is size, depth and blocks. `types` is as in the mnemonic, `suffix` as in the IR."""
    a, b = ([FNUZ_BYTES.get(name, name) for name in types.split("_")] * 2)[:2]
    for size, depth, blocks in (map(int, shape.split("/")) for shape in shapes.split()):
        shape, count = f"{size}x{size}x{depth}", f"_{blocks}b" if blocks > 1 else ""
        names = f"v_mfma_{output}_{shape}{count}_{types}", f"mfma.{output}.{shape}{suffix}"
        controls = _PATTERNS if blocks > 1 or types == "f32" else _NO_PATTERN
        matrix = Matrix(*names, size, depth, blocks, a, b, output, controls)
        yield matrix._replace(controls=_NEGATING, run=1) if types == "f64" else matrix


def _smfmac(shapes: str, types: str, output: str = "f32") -> Iterable[Matrix]:
    for dense in _mfma(shapes, types, "." + types.replace("_", "."), output):
        mnemonic, intrinsic = (name.replace("mfma", "smfmac") for name in dense[:2])
        yield dense._replace(
            mnemonic=mnemonic, intrinsic=intrinsic, controls=_INDEX_SETS, is_sparse=True
        )


def _wmma(output: str, input: str, controls: tuple[Control, ...] = ()) -> Iterable[Matrix]:
    names = f"v_wmma_{output}_16x16x16_{input}", f"wmma.{output}.16x16x16.{input}"
    matrix = Matrix(*names, 16, 16, 1, input, input, output, controls, run=1, keeps_apart=True)
    return (matrix._replace(lanes=lanes, copies=lanes // 16) for lanes in (32, 64))


def _on_rdna4(kind: str, output: str, depth: int, types: str) -> Iterable[Matrix]:
    """Its lanes have the elements of A and B in another order, which makes no difference to a sum.

    A factor that would fill only half of a register, in a wave of 64 lanes, is left out.
    """
    a, b = ([OCP_BYTES.get(name, name) for name in types.split("_")] * 2)[:2]
    mnemonic, is_sparse = f"v_{kind}_{output}_16x16x{depth}_{types}", kind == "swmmac"
    has_half = BITS[output] == 16 and not is_sparse
    controls = _SIGNS if output == "i32" else (_HALF[0]._replace(width=0),) * has_half
    matrix = Matrix(mnemonic, mnemonic[2:].replace("_", "."), 16, depth, 1, a, b, output, controls)
    matrix = matrix._replace(is_sparse=is_sparse, keeps_apart=True)
    rows = matrix._replace(lanes=32, run=8), matrix._replace(is_folded=True)
    return (row for row in rows if row.operand_words[0])


def _on_cdna2(matrix: Matrix) -> Matrix:
    """Section 7.1 of AMD's CDNA 2 ISA guide says which flush."""
    controls = _NO_CONTROL if matrix.output == "f64" else _PATTERNS
    return matrix._replace(controls=controls, flushes=BITS[matrix.a] == 16)


def _retired(*matrices: Matrix) -> Iterable[Matrix]:
    """CDNA 3 lacks these, so they have only the older spelling, which is that of the IR."""
    return (each._replace(mnemonic="v_" + each.intrinsic.replace(".", "_")) for each in matrices)


def _on_cdna4(matrix: Matrix) -> Matrix:
    """Sections 7.1.5 and 7.5.1 of AMD's CDNA 4 ISA guide have the new layouts."""
    renamed = {FNUZ_BYTES[name]: format for name, format in OCP_BYTES.items()}
    a, b = (renamed.get(type, type) for type in (matrix.a, matrix.b))
    return matrix._replace(a=a, b=b, is_split=max(matrix.operand_words[:2]) == 8)


def _mixing(size: int, depth: int) -> Iterable[Matrix]:
    """The reader adds the formats to the intrinsic's name, and drops `scale` if there is none."""
    for (m, a), (n, b) in product(enumerate(MIXED_FORMATS), repeat=2):
        for stem, controls in (("mfma", ()), ("mfma_scale", _SCALE_BYTES)):
            name = f"{stem}_f32_{size}x{size}x{depth}_f8f6f4"
            names = f"v_{name}", f"{name}_{a}_{b}".replace("_", ".")
            matrix = Matrix(*names, size, depth, 1, a, b, "f32", controls)
            yield matrix._replace(is_scaled=bool(controls), formats=(m, n))


_OF_HALVES = "32/4/2 16/4/4 4/4/16 32/8/1 16/16/1"
_SINCE_CDNA2 = (
    *_mfma("32/1/2 16/1/4 4/1/16 32/2/1 16/4/1", "f32", "f32"),
    *_mfma(_OF_HALVES, "f16", "f16"),
    *_mfma(_OF_HALVES, "bf16", "bf16.1k"),
    *_mfma("32/4/2 16/4/4 4/4/16", "i8", "i8", "i32"),
    *_mfma("16/4/1 4/4/4", "f64", "f64", "f64"),
)
_UNTIL_CDNA2 = _retired(
    *_mfma("32/2/2 16/2/4 4/2/16 32/4/1 16/8/1", "bf16", "bf16"),
    *_mfma("32/8/1 16/16/1", "i8", "i8", "i32"),
)
_CDNA2 = tuple(map(_on_cdna2, (*_SINCE_CDNA2, *_UNTIL_CDNA2)))
_CDNA3 = (
    *_SINCE_CDNA2,
    *_mfma("32/16/1 16/32/1", "i8", ".i8", "i32"),
    *_mfma("32/4/1 16/8/1", "xf32", ".xf32"),
    *(m for two in _BYTE_PAIRS for m in _mfma("32/16/1 16/32/1", two, f".{two[:3]}.{two[4:]}")),
    *(m for halves in ("f16", "bf16") for m in _smfmac("32/16/1 16/32/1", halves)),
    *_smfmac("32/32/1 16/64/1", "i8", "i32"),
    *(m for two in _BYTE_PAIRS for m in _smfmac("32/32/1 16/64/1", two)),
)
_DOUBLED = (
    *(m for halves in ("f16", "bf16") for m in _mfma("32/16/1 16/32/1", halves, f".{halves}")),
    *_mfma("32/32/1 16/64/1", "i8", ".i8", "i32"),
    *(m for halves in ("f16", "bf16") for m in _smfmac("32/32/1 16/64/1", halves)),
    *_smfmac("32/64/1 16/128/1", "i8", "i32"),
    *(m for two in _BYTE_PAIRS for m in _smfmac("32/64/1 16/128/1", two)),
    *_mixing(32, 64),
    *_mixing(16, 128),
)
_CDNA4 = tuple(_on_cdna4(each) for each in (*_CDNA3, *_DOUBLED) if each.a != "xf32")
_RDNA3 = (
    *_wmma("f32", "f16"),
    *_wmma("f32", "bf16"),
    *_wmma("f16", "f16", _HALF),
    *_wmma("bf16", "bf16", _HALF),
    *_wmma("i32", "iu8", _SIGNS),
    *_wmma("i32", "iu4", _SIGNS),
)
_RDNA4_TYPES = (
    *((output, halves) for halves in ("f16", "bf16") for output in ("f32", halves)),
    *(("f32", two) for two in _BYTE_PAIRS),
    *(("i32", integers) for integers in ("iu8", "iu4")),
)
_RDNA4 = tuple(
    matrix
    for kind, depth in (("wmma", 16), ("swmmac", 32))
    for output, types, times in (*((*each, 1) for each in _RDNA4_TYPES), ("i32", "iu4", 2))
    for matrix in _on_rdna4(kind, output, depth * times, types)
)

# By the name of the instruction set.
MATRICES: dict[str, tuple[Matrix, ...]] = {
    **dict.fromkeys(("gfx9", "gfx904", "gfx906", "gfx9_generic"), ()),
    "gfx942": _CDNA3,
    "gfx90a": _CDNA2,
    "gfx950": _CDNA4,
    "gfx9_4_generic": tuple(each for each in _CDNA3 if each in _CDNA4),
    "gfx10": (),
    **dict.fromkeys(("gfx11", "gfx115"), _RDNA3),
    "gfx12": _RDNA4,
}


@cache
def matrices_of(target: Target) -> dict[tuple[str, tuple[int, ...]], Matrix]:
    """By mnemonic and `formats`."""
    rows = (each for each in MATRICES[target.chip.isa.name] if each.lanes == target.wave_size)
    return {(matrix.mnemonic, matrix.formats): matrix for matrix in rows}


def matrix_of(instruction: Instruction, target: Target) -> Matrix:
    rows, name = matrices_of(target), instruction.name
    formats = tuple(instruction.modifiers.get(each, 0) for each in FORMAT_MODIFIERS)
    if matrix := rows.get((name, ())) or rows.get((name, formats)):
        return matrix
    raise Unsupported(f"the meaning of {name} with this wave size is not modelled")


def carries_out(matrix: Matrix, wanted: MatrixProduct) -> bool:
    """One intrinsic has operands of other sizes at another wave size."""
    return (
        wanted.name == f"amdgcn.{matrix.intrinsic}"
        and len(wanted.args) == sum(matrix.operand_words) + len(matrix.controls)
        and len(wanted.results) == matrix.output_words
    )
