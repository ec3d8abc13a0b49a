"""Matrix instructions, as the special action `matrix`.

Its arguments are the words of A, B and C, and then the three modifiers, like those of the IR's
intrinsic. It yields the words of D.
"""

from functools import partial

from waveproof.specs.gcn.isa.instruction import Constant
from waveproof.specs.gcn.isa.matrix import MATRICES, MODIFIERS, Matrix
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.gcn.meaning.integers import pieces
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term


def _multiply(matrix: Matrix, cx: Context) -> None:
    modifiers = [cx.modifier(name) for name in MODIFIERS]
    if not matrix.accepts(*modifiers):
        raise cx.unsupported("this cbsz, abid and blgp")
    destination, *sources = cx.inst.operands
    sizes = (matrix.input_words, matrix.input_words, matrix.output_words)
    words: list[Term] = []
    for source, size in zip(sources, sizes, strict=True):
        if isinstance(source, Constant):
            words += [cx.read(source)] * size
        else:
            words += pieces(cx.read(source, 32 * size), 32)
    cx.special("matrix", *words, *(T.const(value, 32) for value in modifiers))
    cx.action.moved = T.concat(*(T.var(f"moved{n}", 32) for n in range(matrix.output_words)))
    cx.write(destination, cx.action.moved)


HANDLERS: dict[str, Handler] = {each.mnemonic: partial(_multiply, each) for each in MATRICES}
