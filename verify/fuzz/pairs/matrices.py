"""Calls of the matrix intrinsics, written from the rows of the instruction sets."""

from collections.abc import Sequence
from itertools import product

from waveproof.specs.gcn.isa.matrix import BITS, Matrix

_FLOATS = {"f64": "double", "f32": "float", "xf32": "float", "f16": "half"}


def _type(element: str, words: int, joins_pairs: bool = False) -> str:
    scalar, bits = _FLOATS.get(element), BITS[element]
    if scalar is None:
        bits = 16 if element == "bf16" else 64 if joins_pairs and words == 2 else 32
        scalar = f"i{bits}"
    count = 32 * words // bits
    return f"<{count} x {scalar}>" if count > 1 else scalar


def operand_types(matrix: Matrix) -> list[str]:
    """Of A, B, C and any indices. A dense MFMA takes eight bytes as one integer."""
    joins_pairs = not (matrix.is_sparse or matrix.keeps_apart)
    a, b, c, indices = matrix.operand_words
    factors = _type(matrix.a, a, joins_pairs), _type(matrix.b, b, joins_pairs)
    return [*factors, _type(matrix.output, c), *["i32"] * indices]


def all_constants(matrix: Matrix) -> list[tuple[int, ...]]:
    every = product(*(range(1 << control.width) for control in matrix.controls))
    return [constants for constants in every if matrix.setting(constants)]


def call(matrix: Matrix, operands: Sequence[str], constants: Sequence[int]) -> str:
    types = operand_types(matrix)
    args = [f"{type} {operand}" for type, operand in zip(types, operands, strict=True)]
    for control, value in zip(matrix.controls, constants, strict=True):
        # A sign stands before its factor.
        place = {"signed_a": 0, "signed_b": 2}.get(control.role, len(args))
        args.insert(place, f"{'i1' if matrix.keeps_apart else 'i32'} {value}")
    return f"call {types[2]} @llvm.amdgcn.{matrix.intrinsic}({', '.join(args)})"
