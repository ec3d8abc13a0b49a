"""The value of a term, for many lanes at once.

A value of up to 64 bits is an array of `uint64` with zeros above its width. A wider one is an
array of Python integers. Arrays broadcast, so what all lanes share is computed once.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from waveproof.specs.terms.conversions import CONVERSIONS
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.evaluate_floats import float_function
from waveproof.specs.terms.evaluate_integers import Function, Lanes, integer_function, lanes_of
from waveproof.specs.terms.evaluate_small_floats import OPAQUE_FUNCTIONS, converted_word
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.operations import OPERATIONS

__all__ = ["Lanes", "Program", "evaluate", "lanes_of"]


@functools.cache
def function_of(op: str, width: int, value: int, operand_widths: tuple[int, ...]) -> Function:
    """What a node of this shape computes. Call it with NumPy's warnings off."""
    if op in CONVERSIONS:
        return functools.partial(converted_word, CONVERSIONS[op], value)
    if OPERATIONS[op].opaque:
        return OPAQUE_FUNCTIONS[op]
    choose: Callable[..., Function] = (
        float_function if OPERATIONS[op].is_float else integer_function
    )
    return choose(op, width, value, operand_widths)


class Program:
    """Evaluates `outputs` again and again. A loose operation gives its exact reference value."""

    def __init__(
        self, outputs: Sequence[Term], meaning: Callable[..., Function] = function_of
    ) -> None:
        order = postorder(outputs)
        self.variables: tuple[Term, ...] = tuple(term for term in order if term.op == "var")
        constants = [term for term in order if term.op == "const"]
        nodes = [term for term in order if term.args]
        place = {term: n for n, term in enumerate((*self.variables, *constants, *nodes))}
        self._constants = [lanes_of(term.value, term.width) for term in constants]
        self._steps = [
            (
                meaning(term.op, term.width, term.value, tuple(a.width for a in term.args)),
                [place[arg] for arg in term.args],
            )
            for term in nodes
        ]
        self._outputs = [place[term] for term in outputs]

    def __call__(self, env: Mapping[Term, ArrayLike]) -> list[Lanes]:
        """The outputs, each in the shape to which `variables` broadcast, with at least one axis."""
        inputs = [lanes_of(env[variable], variable.width) for variable in self.variables]
        with np.errstate(all="ignore"):
            outputs = self.run(inputs)
        shapes = {value.shape for value in inputs}
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes((1,), *shapes)
        return [
            value if value.shape == shape else np.broadcast_to(value, shape).copy()
            for value in outputs
        ]

    def run(self, inputs: list[Lanes]) -> list[Lanes]:
        """The fast path, for a caller that has turned NumPy's warnings off.

        `inputs` are in the order of `variables`, and already as `lanes_of` returns them. An output
        has only the shape that it needs, and may be one of the inputs.
        """
        values = inputs + self._constants
        for function, operands in self._steps:
            if len(operands) == 2:
                values.append(function(values[operands[0]], values[operands[1]]))
            elif len(operands) == 1:
                values.append(function(values[operands[0]]))
            else:
                values.append(function(*[values[n] for n in operands]))
        return [values[n] for n in self._outputs]


def evaluate(term: Term, env: Mapping[Term, int]) -> int:
    """The value of `term` in one lane."""
    program = Program((term,))
    inputs: dict[Term, Any] = {var: env[var] & ones(var.width) for var in program.variables}
    return int(program(inputs)[0][0])
