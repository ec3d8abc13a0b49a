"""The Hypothesis strategy for recipes, and the way from a recipe to a program."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from waveproof.specs.llvm.datatypes import align_to
from waveproof.verify.fuzz.llvm import promote_variables
from waveproof.verify.fuzz.program import INPUT_BYTES, KERNEL, WORD_ARGUMENTS, FuzzProgram
from waveproof.verify.fuzz.recipe import Recipe, Step, Steps
from waveproof.verify.fuzz.values import I32, I64, edge_bytes
from waveproof.verify.fuzz.writer import GLOBAL, KINDS, Writer

# Importing these fills KINDS, in an order on which the programs of a seed depend.
for _steps in (
    *("control", "floats", "integers", "lanes", "memory", "rare", "rules"),
    *("small_floats", "cdna4"),
):
    import_module(f"waveproof.verify.fuzz.steps.{_steps}")

# A program has each of these with the given chance in percent, if its target has it at all.
_VARIED = {
    **dict.fromkeys(("branches", "loops", "memory", "lds", "private", "floats"), 55),
    **dict.fromkeys(("amdgcn", "barriers", "division", "irreducible", "loose"), 45),
    **dict.fromkeys(("vectors", "atomics", "flat"), 30),
    **dict.fromkeys(("pressure", "flush"), 12),
    "waves": 35,
}
_COMMON = frozenset(_VARIED) - {"amdgcn", "flat", "flush", "waves"}
GCN_FEATURES = _COMMON | {
    *("amdgcn", "flat", "flush", "waves", "all_atomics", "spills", "f16", "f64", "fma"),
    *("exact_fdiv", "exact_sqrt", "exact_frem", "dots", "reconverges"),
}
R600_FEATURES = _COMMON | {"r600"}

_INTEGERS = ("i32",) * 4 + ("i64",) * 4 + ("i16", "i8") * 3 + ("i1", "i4", "i24", "i48", "i128")
_DEEPEST = 3
_TAPE_BYTES = 1 << 14


@st.composite
def recipes(draw: st.DrawFn, available: frozenset[str], rules: Sequence[str] = ()) -> Recipe:
    """Recipes with a mix of the `available` features. Some steps aim at one of `rules`."""
    absent = {
        name for name, percent in _VARIED.items() if draw(st.integers(1, 100)) <= 100 - percent
    }
    features = available - absent
    if {"r600", "irreducible", "loops"} <= features:  # That backend refuses the two together.
        features -= {"barriers"}
    kinds = [
        name
        for name, kind in KINDS.items()
        if kind.needs <= features and (name != "rule" or rules)
        for _ in range(kind.weight)
    ]
    flat_kinds = [name for name in kinds if not KINDS[name].bodies]
    floats = ["f32", "f32", *(name for name in ("f16", "f64") if name in features)]
    types = ["i32", *(draw(st.sampled_from(_INTEGERS)) for _ in range(draw(st.integers(0, 2))))]
    if "floats" in features:
        types += [draw(st.sampled_from(floats)) for _ in range(2)]
    numbers = itertools.count()

    def steps(longest: int, depth: int) -> Steps:
        return tuple(step(depth) for _ in range(draw(st.integers(depth == 0, longest))))

    def step(depth: int) -> Step:
        kind = draw(st.sampled_from(kinds if depth < _DEEPEST else flat_kinds))
        if depth and "branches" in features and draw(st.integers(0, 7)) == 7:
            kind = draw(
                st.sampled_from([name for name in kinds if "branches" in KINDS[name].needs])
            )
        number, salt = next(numbers), draw(st.integers(0, 2**32 - 1))
        bodies = tuple(steps(max(6 - 2 * depth, 1), depth + 1) for _ in range(KINDS[kind].bodies))
        return Step(
            number, kind, salt, bodies, draw(st.sampled_from(rules)) if kind == "rule" else ""
        )

    return Recipe(
        steps(24, 0),
        features,
        tuple(types),
        salt=draw(st.integers(0, 2**32 - 1)),
        groups=draw(st.integers(1, 2)),
        group_size=draw(st.sampled_from((5, 32, 40, 64, 70))),
        uniform_percent=draw(st.sampled_from((5, 20, 20, 50, 85))),
        constant_percent=draw(st.sampled_from((5, 20, 20, 45))),
    )


def draw_recipe(seed: str, available: frozenset[str], rules: Sequence[str]) -> Recipe:
    """One recipe, which depends on nothing but the arguments."""
    drawn: list[Recipe] = []

    @settings(database=None, deadline=None)
    @given(recipes(available, rules))
    def keep(recipe: Recipe) -> None:
        drawn.append(recipe)

    rng = Random(seed)
    while not drawn:
        keep.hypothesis.fuzz_one_input(rng.randbytes(_TAPE_BYTES))  # type: ignore[attr-defined]
    return drawn[0]


def _module(w: Writer, record_size: int) -> Iterator[str]:
    recipe, is_r600 = w.recipe, w.has("r600")
    item, group = ("r600.read.tidig", "r600.read.tgid")
    if not is_r600:
        item, group = ("amdgcn.workitem.id", "amdgcn.workgroup.id")
    rng = Random(recipe.salt)
    attributes = f'"amdgpu-flat-work-group-size"="1,{rng.choice((128, 256, 1024))}"'
    if w.has("flush"):
        attributes += ' "denormal-fp-math-f32"="preserve-sign,preserve-sign"'
    words = "".join(f", i32 %a{n}" for n in range(WORD_ARGUMENTS))
    promise = rng.choice(("", "noalias readonly"))
    yield f'target triple = "{"r600" if is_r600 else "amdgcn-amd-amdhsa"}"'
    yield from w.globals
    parameters = f"{GLOBAL} {promise} %in, {GLOBAL} %out, i64 %a{words}"
    yield f"define amdgpu_kernel void @{KERNEL}({parameters}) {attributes} {{\nentry:"
    yield f"%item = call i32 @llvm.{item}.x()\n%group = call i32 @llvm.{group}.x()"
    if recipe.groups > 1:
        yield f"%first = mul i32 %group, {recipe.group_size}\n%id = add i32 %first, %item"
    own = "%id" if recipe.groups > 1 else "%item"
    yield f"%own.in = getelementptr [{INPUT_BYTES} x i8], {GLOBAL} %in, i32 {own}"
    yield f"%own.out = getelementptr [{record_size} x i8], {GLOBAL} %out, i32 {own}"
    yield from (*w.entry, *w.lines, "ret void\n}")


def render(recipe: Recipe) -> tuple[FuzzProgram, Recipe]:
    """The program, and the recipe with all its operands pinned."""
    w = Writer(recipe)
    with w.scope(is_convergent=True):
        w.write(recipe.steps)
    record_size = align_to(max(w.record_size, 1), 16)
    text = promote_variables("\n".join(_module(w, record_size)))
    # Declarations get their attributes back whenever they are parsed.
    text = re.sub(r"^(?:;|source_filename|attributes #[1-9]).*\n| *; preds.*", "", text, flags=re.M)
    text = re.sub(r"^(declare .*) #\d+\n\n?", r"\1\n", text, flags=re.M)
    rng = Random(recipe.salt)
    scalars = edge_bytes(rng, 8, [I64]) + edge_bytes(rng, 4 * WORD_ARGUMENTS, [I32, *w.types])
    data = edge_bytes(rng, INPUT_BYTES * recipe.groups * recipe.group_size, w.types)
    program = FuzzProgram(
        text, recipe.groups, recipe.group_size, data, scalars, record_size, tuple(w.slots)
    )
    return program, replace(recipe, pins=w.pins)
