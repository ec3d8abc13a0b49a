"""Operands that tend to find faults, for tests of what is assumed and for quick refutations."""

from collections.abc import Mapping, Sequence
from functools import cache
from random import Random

from waveproof.specs.terms.core import Term
from waveproof.specs.terms.evaluate import Lanes, Program, lanes_of
from waveproof.specs.terms.float_formats import FORMATS

_EDGES = 512


def draw(generator: Random, width: int) -> int:
    """Short and long values, neighbours of powers of two, and floats of every class."""
    kind = generator.randrange(6 if width in FORMATS else 3)
    if kind == 0:
        value = (1 << generator.randrange(width + 1)) + generator.randint(-2, 1)
    elif kind < 3:
        value = generator.getrandbits(generator.randint(1, width) if kind == 1 else width)
    else:
        form = FORMATS[width]
        top = 2 * form.bias + 1
        fields = (0, top, form.bias + generator.randint(-12, 12), generator.randint(0, top))
        field, fraction = generator.choices(fields, (1, 1, 4, 4))[0], form.fraction_bits
        digits = generator.getrandbits(fraction) & -(1 << generator.randrange(fraction + 1))
        digits = generator.choices((digits, generator.getrandbits(fraction), 0, -1), (4, 4, 1, 1))[
            0
        ]
        return generator.getrandbits(1) * form.sign | field << fraction | digits % (1 << fraction)
    return generator.choice((value, -value)) % (1 << width)


@cache
def drawn(width: int, count: int, seed: int) -> Lanes:
    generator = Random(seed)
    return lanes_of([draw(generator, width) for _ in range(count)], width)


@cache
def _edges(width: int, seed: int) -> Lanes:
    """Each neighbour of a power of two and its negation, and then drawn values, in any order."""
    sizes = {(1 << n) + step for n in range(min(width, 64) + 1) for step in (-1, 0, 1)}
    values = [sign * size % (1 << width) for size in sorted(sizes) for sign in (1, -1)]
    generator = Random(seed)
    values += [draw(generator, width) for _ in range(_EDGES - len(values))]
    generator.shuffle(values)
    return lanes_of(values, width)


def falsify(
    claim: Term, assuming: Sequence[Term], generator: Random, count: int
) -> dict[Term, int] | None:
    """Values for which `assuming` hold and `claim` does not, if `count` samples have any."""
    program = Program([claim, *assuming])
    columns = {x: [draw(generator, x.width) for _ in range(count)] for x in program.variables}
    return _first_failure(program, columns)


def falsify_at_edges(claim: Term, assuming: Sequence[Term]) -> dict[Term, int] | None:
    program = Program([claim, *assuming])
    return _first_failure(program, {x: _edges(x.width, n) for n, x in enumerate(program.variables)})


def _first_failure(
    program: Program, columns: Mapping[Term, Lanes | list[int]]
) -> dict[Term, int] | None:
    holds, *facts = program(columns)
    failing = holds == 0
    for fact in facts:
        failing &= fact == 1
    if not failing.any():
        return None
    return {x: int(column[failing.argmax()]) for x, column in columns.items()}


def describe(values: Mapping[Term, int]) -> str:
    return ", ".join(f"{x.name} = {value:#x}" for x, value in values.items()) or "no operands"
