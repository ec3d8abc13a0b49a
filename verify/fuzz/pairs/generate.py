"""Recipes for pairs, and the way from a recipe to a pair."""

import re
from dataclasses import replace
from random import Random

from waveproof.specs.gcn.isa.chips import CHIPS
from waveproof.specs.gcn.isa.matrix import MATRICES
from waveproof.specs.ir.arithmetic import float_constant
from waveproof.verify.fuzz.pairs.pair import ARGUMENTS, INPUT_WORDS, Pair, Words
from waveproof.verify.fuzz.pairs.steps import STEPS
from waveproof.verify.fuzz.pairs.writer import PairWriter
from waveproof.verify.fuzz.recipe import Recipe, Step
from waveproof.verify.fuzz.values import edge_float, edge_integer

_KINDS = {step.__name__: step for step in STEPS}
_WAVE = 64
_LAUNCHES, _LAUNCHES_OF_A_WAVE = 16, 4


def _write(recipe: Recipe, is_second: bool) -> PairWriter:
    w = PairWriter(recipe, is_second)
    for step in recipe.steps:
        w.begin(step)
        _KINDS[step.kind](w)
        if step.kind in ("integers", "floats") and w.differs("literal"):
            w.nudge = w.changes.randrange(1, 1 << 16)
    return w


def draw_recipe(seed: str, mcpu: str, wave_size: int = _WAVE) -> Recipe:
    """A few steps, of which one has in its `rule` the site at which the second program differs."""
    rng = Random(seed)
    has_matrices = mcpu in CHIPS and MATRICES[CHIPS[mcpu].isa.name]
    kinds = [step.__name__ for step in STEPS if has_matrices or step.__name__ != "matrix"]
    count = rng.choice((1, 2, 2, 3, 4))
    steps = tuple(Step(n, rng.choice(kinds), rng.getrandbits(32)) for n in range(count))
    features = frozenset(rng.choice((["fast"], ["fast"], ["strict"], ["fast", "strict"])))
    if has_matrices:
        features |= {f"{CHIPS[mcpu].isa.name}/{wave_size}"}
    recipe = Recipe(steps, features, (), rng.getrandbits(32), 1, rng.choice((1, 1, 3)))
    number, site = rng.choice(_write(recipe, False).sites)
    steps = tuple(step._replace(rule=site) if step.number == number else step for step in steps)
    return replace(recipe, steps=steps)


def _words(rng: Random, types: list[str], literals: Words) -> Words:
    """Small integers, which keep promises and make fast-math exact, or else edge values."""
    is_tame = {type: rng.random() < 0.55 for type in ("i32", "float")}

    def word(type: str) -> int:
        if type == "float":
            small = float_constant(float(rng.choice((0, rng.randint(-9, 9), 1, 2))), 32).value
            return small if is_tame[type] else edge_float(rng, 32)
        near = rng.choice(literals or [0]) * rng.choice((1, -1)) + rng.randint(-1, 1)
        wild = rng.choice((near % (1 << 32), edge_integer(rng, 32), rng.getrandbits(32)))
        return rng.getrandbits(rng.choice((2, 8))) if is_tame[type] else wild

    return [word(type) for type in types]


def render(recipe: Recipe) -> tuple[Pair, Recipe]:
    if any(step.kind in ("matrix", "lanes") for step in recipe.steps):
        recipe = replace(recipe, group_size=_WAVE)
    first, second = _write(recipe, False), _write(recipe, True)
    sides, rng, items = (first.side(), second.side()), Random(recipe.salt), recipe.group_size
    literals = [int(each) for each in re.findall(r" (-?\d+)\b", sides[0].text + sides[1].text)]
    record = [type for type in ("i32", "float") for _ in range(INPUT_WORDS // 2)]
    inputs = []
    for n in range(_LAUNCHES_OF_A_WAVE if items == _WAVE else _LAUNCHES):
        words = _words(rng, [*ARGUMENTS, *record * items], literals)
        variables = {
            name: _words(rng, ["i32"] * len(first.initial[name]), literals)
            for name in (first.settable if n % 2 else ())  # The others show the initial values.
        }
        inputs.append((words[len(ARGUMENTS) :], words[: len(ARGUMENTS)], variables))
    return Pair(*sides, second.nudge, items, max(first.words, 1), first.relaxed, inputs), recipe
