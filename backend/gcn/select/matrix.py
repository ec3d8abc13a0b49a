"""Code for matrix operations."""

from waveproof.backend.gcn.mir.machine import Op, Word, copy, words
from waveproof.backend.gcn.select.values import Values
from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.encoding.encode import is_inline
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.instruction import Constant, Register
from waveproof.specs.gcn.isa.matrix import BY_INTRINSIC, MODIFIERS
from waveproof.specs.ir.program import MatrixProduct
from waveproof.specs.witness import Covers


def select_product(values: Values, product: MatrixProduct, block: int, rank: int) -> None:
    function, builder = values.function, values.builders[block]
    where = f"in @{function.name}: {product.source}"
    matrix = BY_INTRINSIC.get(product.name)
    if matrix is None:
        raise Unsupported(f"{where}: llvm.{product.name} is not supported")
    if opcodes.lookup(matrix.mnemonic, function.target) is None:
        raise Unsupported(f"{where}: {function.target.chip.name} has no matrix instructions")
    *terms, cbsz, abid, blgp = values.graph.operands[product]
    modifiers = dict(zip(MODIFIERS, (cbsz.value, abid.value, blgp.value), strict=True))
    if not matrix.accepts(**modifiers):
        raise Unsupported(f"{where}: this shape has no such cbsz, abid and blgp")

    given, size = tuple(values.word(term, 0, block) for term in terms), matrix.input_words
    factors = [builder.register("v", given[start : start + size]) for start in (0, size)]
    addend, result = given[2 * size :], function.new_fixed("v", matrix.output_words)
    first = addend[0]
    ops: list[Op] = []
    source: Word = result
    if isinstance(first, Constant) and set(addend) == {first} and is_inline(first.bits, 32, False):
        source = first
    else:
        # The result is written while the factors are still read, so it must not lie on one.
        if any(type(word) is Register and word in given[: 2 * size] for word in addend):
            source = function.new_fixed("v", matrix.output_words)
        assert isinstance(source, Register)
        ops += map(copy, words(source), addend)
    op = function.op(matrix.mnemonic, result, *factors, source, **modifiers)
    op.early, op.covers = source != result, (Covers(product.number),)
    results = [values.registers[root][0] for root in product.results]
    bundle = builder.add([*ops, op, *map(copy, results, words(result))], rank)
    bundle.statements = (product,)
