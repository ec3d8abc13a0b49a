"""Code for matrix operations."""

from itertools import islice

from waveproof.backend.gcn.mir.machine import Op, Word, copy, words
from waveproof.backend.gcn.select.values import Values
from waveproof.specs.errors import refused
from waveproof.specs.gcn.encoding.encode import is_inline
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Constant, Register
from waveproof.specs.gcn.isa.matrix import (
    BITS,
    FORMAT_MODIFIERS,
    MATRICES,
    Matrix,
    carries_out,
    matrices_of,
)
from waveproof.specs.ir.program import MatrixProduct
from waveproof.specs.witness import Covers


def _matrix_for(product: MatrixProduct, target: Target, where: str) -> Matrix:
    for matrix in matrices_of(target).values():
        if carries_out(matrix, product):
            return matrix
    chip, rows = target.chip.name, MATRICES[target.chip.isa.name]
    if not rows:
        raise refused(where, f"{chip} has no matrix instructions")
    for matrix in rows:
        if carries_out(matrix, product):
            raise refused(where, f"these types need waves of {matrix.lanes} lanes")
    raise refused(where, f"{chip} has no instruction for llvm.{product.name} on these types")


def select_product(values: Values, product: MatrixProduct, block: int, rank: int) -> None:
    function, builder = values.function, values.builders[block]
    where = f"in @{function.name}: {product.source}"
    matrix = _matrix_for(product, function.target, where)
    terms, count = values.graph.operands[product], sum(matrix.operand_words)
    constants = [term.value for term in terms[count:]]
    if matrix.setting(constants) is None:
        raise refused(where, "this shape has no such cbsz, abid and blgp")
    modifiers = {"op_sel_hi": 7} if matrix.pads_halves else {}
    modifiers |= zip(FORMAT_MODIFIERS, matrix.formats, strict=False)
    for control, value in zip(matrix.controls, constants, strict=True):
        modifiers[control.modifier] = modifiers.get(control.modifier, 0) | value << control.low

    given = (values.word(term, 0, block) for term in terms[:count])
    a, b, addend, extras = (tuple(islice(given, size)) for size in matrix.operand_words)
    sources: list[Word] = [builder.register("v", each) for each in (a, b)]
    result, ops = function.new_fixed("v", matrix.output_words), []
    is_constant = _is_inline(matrix, addend)
    if not is_constant:
        for place, word in zip(words(result), addend, strict=True):
            # The result is written while the factors are still read, so it must not lie on one.
            is_shared = type(word) is Register and word in (*a, *b, *extras)
            ops.append(function.op("v_mov_b32", place, word) if is_shared else copy(place, word))
    if not matrix.is_sparse:
        sources.append(addend[0] if is_constant else result)
    sources += (builder.register("v", (word,)) for word in extras)
    op = function.op(matrix.mnemonic, result, *sources, **modifiers)
    if matrix.is_sparse:
        op = Op(op.instruction, 1, hidden=(result,))
    op.early, op.covers = is_constant, (Covers(product.number),)
    results = [values.registers[root][0] for root in product.results]
    bundle = builder.add([*ops, op, *map(copy, results, words(result))], rank)
    bundle.statements = (product,)


def _is_inline(matrix: Matrix, addend: tuple[Word, ...]) -> bool:
    """Whether one inline constant can stand for all of C."""
    first, width = addend[0], BITS[matrix.output]
    if matrix.is_sparse or width == 16 or not isinstance(first, Constant) or set(addend) != {first}:
        return False
    return is_inline(first.bits, 32, False) if width == 32 else first.bits == 0
