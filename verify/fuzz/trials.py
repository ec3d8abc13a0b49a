"""The tasks that a campaign hands to its executor, and the search for a smaller failing program."""

import math
from collections.abc import Generator, Sequence
from typing import NamedTuple

from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import CHIPS, Target
from waveproof.specs.gcn.meaning.cross_lane import shape_of
from waveproof.specs.r600.chips import CHIPS as R600_CHIPS
from waveproof.verify.child import call_in_child
from waveproof.verify.fuzz import generate, oracles
from waveproof.verify.fuzz.folder import Program
from waveproof.verify.fuzz.oracles import SECONDS, Job, Judgement
from waveproof.verify.fuzz.pairs import generate as pairs
from waveproof.verify.fuzz.pairs.oracle import examine
from waveproof.verify.fuzz.pairs.pair import Pair
from waveproof.verify.fuzz.races import generate as races
from waveproof.verify.fuzz.races.oracle import examine as examine_races
from waveproof.verify.fuzz.races.program import RacyProgram
from waveproof.verify.fuzz.recipe import Recipe, smaller, variants, walk


class Trial(NamedTuple):
    recipe: Recipe
    program: Program
    judgement: Judgement


class Candidate(NamedTuple):
    """A variant lacks no step, so it is of use only if its program is shorter."""

    recipe: Recipe
    is_variant: bool


_BY_OPCODE = {
    "fp8": "v_cvt_f32_fp8",
    "half_dots": "v_dot2_f32_f16",
    "all_dots": "v_dot2_bf16_bf16",
    "cdna4": "v_prng_b32",
}


def features_for(job: Job) -> frozenset[str]:
    """LLVM may leave out a flush that the IR only allows, so it gets no program that flushes.

    It has dot products only where the chip has them.
    """
    features = generate.R600_FEATURES if job.is_r600 else generate.GCN_FEATURES
    if job.is_r600 and R600_CHIPS[job.product.mcpu].has("fma"):
        features |= {"fma"}
    if not job.is_r600:
        target = Target(CHIPS[job.product.mcpu], job.product.wave_size)
        features |= {name for name, needs in _BY_OPCODE.items() if opcodes.lookup(needs, target)}
        wave = shape_of(target)
        features |= {"any_lane"} if wave.reach >= wave.size else set()
        features |= {"rdna"} if opcodes.lookup("v_permlane16_b32", target) else set()
    if job.compiler == "llvm":
        return features - {
            "floats" if job.is_r600 else "flush",
            "exact_frem",
            "dots",
            "reconverges",
        }
    return features


def judge(job: Job, program: Program, sought: str = "") -> Judgement:
    if isinstance(program, Pair):
        return oracles.judge(job, program, sought, examine)
    if isinstance(program, RacyProgram):
        return oracles.judge(job, program, sought, examine_races)
    return oracles.judge(job, program, sought)


def try_recipe(job: Job, recipe: Recipe, sought: str = "", below: float = math.inf) -> Trial:
    """The program is judged only if its count of instructions is `below` a limit."""
    program: Program
    if job.races:
        program, pinned = races.render(recipe, job.product.wave_size), recipe
    elif job.against_checker:
        program, pinned = pairs.render(recipe)
    else:
        program, pinned = call_in_child(generate.render, recipe, seconds=SECONDS)
    if program.instructions >= below:
        return Trial(pinned, program, Judgement())
    return Trial(pinned, program, judge(job, program, sought))


def try_seed(job: Job, seed: str, rules: Sequence[str]) -> Trial:
    if job.races:
        return try_recipe(job, races.draw_recipe(seed))
    if job.against_checker:
        return try_recipe(job, pairs.draw_recipe(seed, job.product.mcpu, job.product.wave_size))
    features = features_for(job)
    return try_recipe(
        job, call_in_child(generate.draw_recipe, seed, features, rules, seconds=SECONDS)
    )


def shrink(recipe: Recipe, may_vary: bool = True) -> Generator[Candidate, Recipe | None, None]:
    """Send back each candidate's recipe, pinned, if it still fails, and else None.

    Unless it `may_vary` their choices, it only leaves steps out.
    """
    chunk, tried, has_shrunk = max(len(list(walk(recipe.steps))) // 2, 1), set[object](), False
    varied: set[object] = set()
    while True:
        if found := next((each for each in smaller(recipe, chunk) if each[0] not in tried), None):
            tried.add(found[0])
            if accepted := (yield Candidate(found[1], False)):
                recipe, has_shrunk = accepted, True
        elif chunk > 1:
            chunk //= 2
        elif has_shrunk:
            tried, has_shrunk = set(), False
        elif not may_vary:
            return
        elif found := next((each for each in variants(recipe) if each[0] not in varied), None):
            varied.add(found[0])
            if accepted := (yield Candidate(found[1], True)):
                recipe, has_shrunk = accepted, True
        else:
            return
