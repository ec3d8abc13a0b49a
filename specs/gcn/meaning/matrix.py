"""Matrix instructions, as the special action `matrix`.

Its arguments are those of a `MatrixProduct`: the words of A, B, C and any indices or scales, and
then the controls. It yields the words of D. What a modifier does within one lane is done to the
arguments.
"""

from waveproof.specs.gcn.encoding.operands import INLINE_FLOATS, float_bits
from waveproof.specs.gcn.encoding.restrictions import overlap
from waveproof.specs.gcn.isa.instruction import Constant, Operand, Register
from waveproof.specs.gcn.isa.matrix import BITS, FORMAT_MODIFIERS, MATRICES, Matrix, matrix_of
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.gcn.meaning.integers import pieces
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones, signed

_ADDEND = 2  # its place among the sources
_SIGN_MODIFIERS = ("neg_lo", "neg_hi")
_DOUBLES = {float_bits(value, "f32"): float_bits(value, "f64") for value in INLINE_FLOATS}


def _controls(cx: Context, matrix: Matrix) -> list[int]:
    """Refuses any other bit of a modifier that has no meaning here."""
    rest, values = dict(cx.inst.modifiers), []
    rest |= dict.fromkeys(FORMAT_MODIFIERS[: len(matrix.formats)], 0)
    for _, modifier, low, width in matrix.controls:
        values.append(cx.modifier(modifier) >> low & ones(width))
        rest[modifier] = rest.get(modifier, 0) & ~(ones(width) << low)
    if matrix.pads_halves:
        rest["op_sel_hi"] = cx.modifier("op_sel_hi") ^ 7
    rest.pop("index_key", 0)
    for name, bits in rest.items():
        if bits and not (name in _SIGN_MODIFIERS and matrix.output != "i32"):
            raise cx.unsupported(f"this {name}")
    return values


def _words(cx: Context, matrix: Matrix, source: Operand, size: int) -> list[Term]:
    if not isinstance(source, Constant):
        return pieces(cx.read(source, 32 * size), 32)
    if matrix.output == "f64":
        # The decoder gives an operand of more than one double the constant's 32 bits.
        bits = source.bits if size == 2 else _DOUBLES.get(source.bits, signed(source.bits, 32))
        return pieces(T.const(bits, 64), 32) * (size // 2)
    if source.bits and BITS[matrix.output] == 16:
        raise cx.unsupported("this constant")
    return [cx.read(source)] * size


def _scale(cx: Context, source: Operand) -> Term:
    """Of a word that is in no VGPR, the chip takes the exponent (llvm-project PR 158117)."""
    word = cx.read(source)
    is_vector = isinstance(source, Register) and source.file == "v"
    return word if is_vector else T.concat(*[T.extract(word, 23, 8)] * 4)


def _with_signs(cx: Context, position: int, word: Term) -> Term:
    """The two modifiers negate the halves of a factor. Of C, `neg_hi` takes the magnitude."""
    low, high = (cx.flag(name, position) for name in _SIGN_MODIFIERS)
    if position != _ADDEND:
        return T.xor(word, low << 15 | high << 31)
    word = T.fabs(word) if high else word
    return T.fneg(word) if low else word


def _chosen_indices(cx: Context, matrix: Matrix, word: Term) -> Term:
    """The intrinsic of a sparse WMMA has one set of indices, where a register has several."""
    sets = pieces(word, 2 * matrix.a_elements)
    if cx.modifier("index_key") >= len(sets):
        raise cx.unsupported("this index_key")
    return T.zext(sets[cx.modifier("index_key")], 32)


def _multiply(cx: Context) -> None:
    matrix = matrix_of(cx.inst, cx.state.target)
    controls = _controls(cx, matrix)
    setting = matrix.setting(controls)
    if setting is None:
        raise cx.unsupported("this cbsz and abid")
    result, first, second, last, *scales = cx.inst.operands
    others = (first, second) if last == result else (first, second, last)
    if matrix.keeps_apart and any(overlap(result, source) for source in others):
        raise cx.unsupported("a result that overlaps a source")

    sources = (first, second, result, last) if matrix.is_sparse else (first, second, last, None)
    sized = zip(sources, matrix.operand_words, strict=True)
    a, b, c, indices = (_words(cx, matrix, each, size) if each else [] for each, size in sized)
    indices += (_scale(cx, each) for each in scales)
    if matrix.output != "i32":
        a, b = ([_with_signs(cx, n, word) for word in words] for n, words in enumerate((a, b)))
    if matrix.is_sparse and matrix.keeps_apart:
        indices = [_chosen_indices(cx, matrix, *indices)]
    if matrix.pads_halves:
        # The other half of each word of D stays, and so passes through as if it were C's.
        old = _words(cx, matrix, result, len(c))
        used = [_with_signs(cx, _ADDEND, pieces(word, 16)[setting.high]) for word in c]
        kept = [pieces(word, 16)[1 - setting.high] for word in old]
        c = list(map(T.concat, *((kept, used) if setting.high else (used, kept))))
    elif matrix.output in ("f32", "f16", "bf16"):
        elements = (pieces(word, BITS[matrix.output]) for word in c)
        c = [T.concat(*(_with_signs(cx, _ADDEND, each) for each in word)) for word in elements]
    args = (*a, *b, *c, *indices, *(T.const(value, 32) for value in controls))
    cx.write(result, cx.special_words("matrix", matrix.output_words, *args))


HANDLERS: dict[str, Handler] = {
    matrix.mnemonic: _multiply for rows in MATRICES.values() for matrix in rows
}
