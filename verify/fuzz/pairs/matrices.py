"""Calls of the matrix intrinsics, written from the rows of the instruction sets."""

from collections.abc import Sequence
from itertools import product

from waveproof.specs.gcn.isa.matrix import BITS, Matrix
from waveproof.specs.terms.float_formats import MIXED_FORMATS

_FLOATS = {"f64": "double", "f32": "float", "xf32": "float", "f16": "half"}


def _type(element: str, words: int, joins_pairs: bool = False) -> str:
    scalar, bits = _FLOATS.get(element), BITS[element]
    if scalar is None:
        bits = 16 if element == "bf16" else 64 if joins_pairs and words == 2 else 32
        scalar = f"i{bits}"
    count = 32 * words // bits
    return f"<{count} x {scalar}>" if count > 1 else scalar


def operand_types(matrix: Matrix) -> list[str]:
    """Of A, B, C and any indices or scales. A dense MFMA takes eight bytes as one integer."""
    joins_pairs = not (matrix.is_sparse or matrix.keeps_apart)
    a, b, c, indices = matrix.operand_words
    factors = _type(matrix.a, a, joins_pairs), _type(matrix.b, b, joins_pairs)
    if matrix.a == "bf16" and a == 4 and not matrix.keeps_apart:  # older ones have integers
        factors = f"<{2 * a} x bfloat>", f"<{2 * b} x bfloat>"
    return [*factors, _type(matrix.output, c), *["i32"] * indices]


def all_constants(matrix: Matrix) -> list[tuple[int, ...]]:
    every = product(*(range(1 << control.width) for control in matrix.controls))
    return [constants for constants in every if matrix.setting(constants)]


def _mixing_call(matrix: Matrix, args: list[str], constants: Sequence[int]) -> str:
    """All formats share one intrinsic, for which two constant zeros are no scales."""
    odd, high = constants or (0, 0)
    rest = [f"i32 {MIXED_FORMATS.index(each)}" for each in (matrix.a, matrix.b)]
    for n, scale in enumerate(args[3:] or ("i32 0", "i32 0")):
        rest += (f"i32 {(odd >> n & 1) | (high >> n & 1) << 1}", scale)
    name = f"mfma.scale.f32.{matrix.size}x{matrix.size}x{matrix.depth}.f8f6f4"
    return f"@llvm.amdgcn.{name}({', '.join((*args[:3], *rest))})"


def call(matrix: Matrix, operands: Sequence[str], constants: Sequence[int]) -> str:
    types = operand_types(matrix)
    args = [f"{type} {operand}" for type, operand in zip(types, operands, strict=True)]
    if matrix.formats:
        return f"call {types[2]} {_mixing_call(matrix, args, constants)}"
    for control, value in zip(matrix.controls, constants, strict=True):
        # A sign stands before its factor.
        place = {"signed_a": 0, "signed_b": 2}.get(control.role, len(args))
        args.insert(place, f"{'i1' if matrix.keeps_apart else 'i32'} {value}")
    return f"call {types[2]} @llvm.amdgcn.{matrix.intrinsic}({', '.join(args)})"
