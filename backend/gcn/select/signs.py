"""Changes of a float's sign bit, which a vector instruction applies to its sources for free."""

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term


def split_signs(term: Term, with_abs: bool) -> tuple[Term, tuple[str, ...]]:
    """A term, and the modifiers (`abs`, then `neg`) that turn it into `term`."""
    if term.width == 64 and term.op == "concat":
        high, signs = split_signs(term.args[1], with_abs)
        return (T.concat(term.args[0], high), signs) if signs else (term, ())
    if term.width == 64 or not term.args or term.args[-1].op != "const":
        return term, ()
    sign, inner, mask = 1 << (term.width - 1), term.args[0], term.args[-1].value
    if term.op == "xor" and mask == sign:
        inner, signs = split_signs(inner, with_abs)
        return inner, tuple(sorted({"neg"}.symmetric_difference(signs)))
    if with_abs and term.op == "and" and mask == sign - 1:
        return inner, ("abs",)
    if with_abs and term.op == "or" and mask == sign:
        return inner, ("abs", "neg")
    return term, ()
