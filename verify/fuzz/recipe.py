"""A recipe is a tree of steps. Any part of it can be left out, and the rest is still a program."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

# A step's number, and a count within that step. It names a value, or an operand.
Key = tuple[int, int]

_SALTS = 24  # that shrinking tries for each step


class Step(NamedTuple):
    """`salt` settles every choice that the step makes. `rule` is for steps that aim at one."""

    number: int
    kind: str
    salt: int
    bodies: tuple[tuple[Step, ...], ...] = ()
    rule: str = ""


Steps = tuple[Step, ...]


@dataclass(frozen=True)
class Recipe:
    """`pins` says which value each operand took, so that it keeps it when other steps go.

    An operand whose value is gone, or that is pinned to None, reads an input instead.
    """

    steps: Steps
    features: frozenset[str]
    types: tuple[str, ...]
    salt: int
    groups: int
    group_size: int
    uniform_percent: int = 20
    constant_percent: int = 20
    pins: Mapping[Key, Key | None] = field(default_factory=dict)


def walk(steps: Steps) -> Iterator[Step]:
    for step in steps:
        yield step
        for body in step.bodies:
            yield from walk(body)


def _without(steps: Steps, numbers: set[int], keep_bodies: bool) -> Steps:
    kept: list[Step] = []
    for step in steps:
        bodies = tuple(_without(body, numbers, keep_bodies) for body in step.bodies)
        if step.number not in numbers:
            kept.append(step._replace(bodies=bodies))
        elif keep_bodies:
            kept += (inner for body in bodies for inner in body)
    return tuple(kept)


def smaller(recipe: Recipe, chunk: int) -> Iterator[tuple[object, Recipe]]:
    """Recipes that lack `chunk` steps, each with a name for its cut. Chunk 1 tries more."""
    steps = list(walk(recipe.steps))
    for stop in range(len(steps), 0, -chunk):
        numbers = {step.number for step in steps[max(stop - chunk, 0) : stop]}
        yield frozenset(numbers), replace(recipe, steps=_without(recipe.steps, numbers, True))
    if chunk > 1:
        return
    for step in steps:
        if any(step.bodies):
            yield step.number, replace(recipe, steps=_without(recipe.steps, {step.number}, False))
    if recipe.groups > 1:
        yield "groups", replace(recipe, groups=1)
    for size in (1, 2, 8):
        if size < recipe.group_size:
            yield f"size {size}", replace(recipe, group_size=size)
    if "flush" in recipe.features:
        yield "flush", replace(recipe, features=recipe.features - {"flush"})


def _salted(steps: Steps, number: int, salt: int) -> Steps:
    return tuple(
        step._replace(
            salt=salt if step.number == number else step.salt,
            bodies=tuple(_salted(body, number, salt) for body in step.bodies),
        )
        for step in steps
    )


def variants(recipe: Recipe) -> Iterator[tuple[object, Recipe]]:
    """Recipes of the same steps with other choices, which may make a shorter program."""
    yield "words", replace(recipe, types=("i32",), features=recipe.features - {"vectors"})
    yield "arguments", replace(recipe, uniform_percent=85)
    yield "constants", replace(recipe, constant_percent=90)
    for salt in range(_SALTS):
        for step in walk(recipe.steps):
            steps = _salted(recipe.steps, step.number, salt)
            yield (step.number, salt), replace(recipe, steps=steps)
