"""Phis as copies: into a variable at the end of each predecessor, and out of it at the start.

Only the phi's own block reads the variable, so a predecessor may write it in all its lanes,
whichever way they go next. The allocator removes most of the copies.
"""

from waveproof.backend.gcn.mir.machine import copy, words
from waveproof.backend.gcn.select.builder import Value
from waveproof.backend.gcn.select.values import Values, word_count
from waveproof.specs.gcn.isa.instruction import Register
from waveproof.specs.ir.program import Phi
from waveproof.specs.terms.core import Term


def define_phi(values: Values, phi: Phi, block: int) -> Register:
    """Returns the variable. A truth value that lanes disagree on travels as 0 or 1 in a VGPR."""
    function, root = values.function, phi.result
    file = values.file_of(root)
    is_mask = root.width == 1 and file == "s"
    result, variable = (
        function.new_mask() if is_mask else function.new(file, word_count(root.width))
        for _ in range(2)
    )
    if root.width == 1 and not is_mask:
        values.define_extended(root, result)
        values.truth_words[root] = result
    else:
        values.define(root, result)
    for kept, passed in zip(words(result), words(variable), strict=True):
        values.builders[block].block.opening.append(copy(kept, passed))
        function.variables.add(passed.first)
        if kept.first in function.meaning:
            function.meaning[passed.first] = function.meaning[kept.first]
    return variable


def pass_incoming(values: Values, phi: Phi, variable: Register) -> None:
    for source, terms in values.graph.incoming[phi].items():
        value = [word for term in terms for word in _passed(values, term, variable, source)]
        values.builders[source].block.closing += map(copy, words(variable), value)


def _passed(values: Values, term: Term, variable: Register, source: int) -> Value:
    if term.width == 1 and variable.file == "v":
        return (values.truth_word(term),)
    return values.of(term, source)
