"""The tasks that a campaign hands to its executor, and the search for a smaller failing program."""

from collections.abc import Generator, Sequence
from typing import NamedTuple

from waveproof.specs.r600.chips import CHIPS as R600_CHIPS
from waveproof.verify.fuzz import generate
from waveproof.verify.fuzz.child import call_in_child
from waveproof.verify.fuzz.oracles import SECONDS, Job, Judgement, judge
from waveproof.verify.fuzz.program import Program
from waveproof.verify.fuzz.recipe import Recipe, smaller, walk


class Trial(NamedTuple):
    recipe: Recipe
    program: Program
    judgement: Judgement


def features_for(job: Job) -> frozenset[str]:
    """LLVM may leave out a flush that the IR only allows, so it gets no program that flushes."""
    features = generate.R600_FEATURES if job.is_r600 else generate.GCN_FEATURES
    if job.is_r600 and R600_CHIPS[job.product.mcpu].has("fma"):
        features |= {"fma"}
    if job.compiler == "llvm":
        return features - {"floats" if job.is_r600 else "flush", "exact_frem"}
    return features


def try_recipe(job: Job, recipe: Recipe, sought: str = "") -> Trial:
    program, pinned = call_in_child(generate.render, recipe, seconds=SECONDS)
    return Trial(pinned, program, judge(job, program, sought))


def try_seed(job: Job, seed: str, rules: Sequence[str]) -> Trial:
    features = features_for(job)
    return try_recipe(
        job, call_in_child(generate.draw_recipe, seed, features, rules, seconds=SECONDS)
    )


def shrink(recipe: Recipe) -> Generator[Recipe, Recipe | None, None]:
    """Yields candidates. Send back each one, pinned, if it still fails, and else None."""
    chunk, failed, has_shrunk = max(len(list(walk(recipe.steps))) // 2, 1), set[object](), False
    while True:
        cut, candidate = next(
            (entry for entry in smaller(recipe, chunk) if entry[0] not in failed), (None, recipe)
        )
        if cut is not None:
            failed.add(cut)
            accepted = yield candidate
            if accepted is not None:
                recipe, has_shrunk = accepted, True
        elif chunk > 1:
            chunk //= 2
        elif has_shrunk:
            failed, has_shrunk = set(), False
        else:
            return
