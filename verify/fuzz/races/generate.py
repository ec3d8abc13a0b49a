"""Kernels that use LDS with too few barriers, or just enough.

Each step is written as IR, and is carried out here for every work-item and every input. So whether
a kernel has a race is known exactly, and from nothing that the product reads or computes.
"""

import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import combinations, count
from random import Random
from typing import NamedTuple

from waveproof.verify.fuzz.program import KERNEL
from waveproof.verify.fuzz.races.program import INPUTS, RacyProgram
from waveproof.verify.fuzz.recipe import Recipe, Step, Steps

_GROUP, _BYTES = 128, 4096
_OPERATIONS = {
    **{"add": operator.add, "xor": operator.xor, "mul": operator.mul},
    **{"and": operator.and_, "or": operator.or_, "lshr": operator.rshift},
}
_BARRIER = (
    'fence syncscope("workgroup") release',
    "call void @llvm.amdgcn.s.barrier()",
    'fence syncscope("workgroup") acquire',
)

# A name, and the operations that are applied to it in turn. `%trip` is that of the innermost loop.
Formula = tuple[str, tuple[tuple[str, int | str], ...]]


def draw_recipe(seed: str) -> Recipe:
    rng, numbers = Random(seed), count()
    barriers = rng.choice((2, 4, 8))

    def steps(depth: int, is_together: bool) -> Steps:
        weights = {"load": 4, "store": 4, "atomic": 1, "barrier": barriers * is_together}
        weights |= dict.fromkeys(("branch", "loop", "split", "uneven loop"), int(depth < 2))
        drawn = []
        for kind in rng.choices([*weights], [*weights.values()], k=rng.randint(1, 7 - 2 * depth)):
            ways = {"branch": 2, "split": 2, "loop": 1, "uneven loop": 1}.get(kind, 0)
            stays_together = is_together and kind in ("branch", "loop")
            bodies = tuple(steps(depth + 1, stays_together) for _ in range(ways))
            drawn.append(Step(next(numbers), kind, rng.getrandbits(32), bodies))
        return tuple(drawn)

    return Recipe(steps(0, True), frozenset(), (), 0, 1, _GROUP)


@lru_cache(1024)
def _size(step: Step) -> int:
    return 4 if step.kind == "atomic" else Random(step.salt).choice((4,) * 12 + (1, 2, 8))


@lru_cache(1024)
def _formula(step: Step) -> Formula:
    """An access's address, a loop's last trip, or what is zero on a branch's first way."""
    rng = Random(step.salt + 1)
    bit = 1 << rng.randrange(7)
    if step.kind in ("branch", "loop"):
        return "%n", (rng.choice((("and", 1), ("and", 2), ("or", 1), ("add", 0))),)
    if step.kind == "uneven loop":
        return "%id", (("lshr", rng.choice((0, 5, 6))), ("and", 1))
    if step.kind == "split":
        return "%id", (rng.choice((("and", bit), ("lshr", rng.randrange(7)), ("xor", bit))),)
    moves: list[tuple[tuple[str, int | str], ...]] = [
        *[()] * 6,
        *((("add", each),) for each in (1, _GROUP, "%n", "%trip")),
        *((("xor", each),) for each in (bit, _GROUP - 1, "%trip")),
        *((("mul", 4), ("add", each)) for each in (1, "%n", "%trip")),
        (("lshr", 1),),
        (("and", 0), ("add", "%n")),
    ]
    return "%id", (*rng.choice(moves), ("mul", _size(step)), ("and", _BYTES - 1))


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._names = count()

    def emit(self, text: str) -> str:
        self.lines.append(f"  {(name := f'%v{next(self._names)}')} = {text}")
        return name

    def put(self, *texts: str) -> None:
        self.lines += [text if text.endswith(":") else f"  {text}" for text in texts]

    def write(self, steps: Steps, trip: str) -> None:
        for step in steps:
            if step.kind == "barrier":
                self.put(*_BARRIER)
                continue
            value, operations = _formula(step)
            for opcode, operand in operations:
                value = self.emit(
                    f"{opcode} i32 {value}, {trip if operand == '%trip' else operand}"
                )
            if len(step.bodies) == 2:
                self._branch(step, value, trip)
            elif step.bodies:
                self._loop(step, value)
            else:
                self._access(step, value)

    def _branch(self, step: Step, value: str, trip: str) -> None:
        first, second, join = (f"{name}{step.number}" for name in ("first", "second", "join"))
        self.put(f"br i1 {self.emit(f'icmp eq i32 {value}, 0')}, label %{first}, label %{second}")
        for label, body in zip((first, second), step.bodies, strict=True):
            self.put(f"{label}:")
            self.write(body, trip)
            self.put(f"br label %{join}")
        self.put(f"{join}:")

    def _loop(self, step: Step, last: str) -> None:
        n = step.number
        self.put(f"br label %before{n}", f"before{n}:", f"br label %head{n}", f"head{n}:")
        self.put(f"%trip{n} = phi i32 [0, %before{n}], [%next{n}, %latch{n}]")
        self.write(step.bodies[0], f"%trip{n}")
        self.put(f"br label %latch{n}", f"latch{n}:", f"%next{n} = add i32 %trip{n}, 1")
        again = self.emit(f"icmp ult i32 %trip{n}, {last}")
        self.put(f"br i1 {again}, label %head{n}, label %after{n}", f"after{n}:")

    def _access(self, step: Step, address: str) -> None:
        """Every byte that a work-item stores is its own number, so no two stores agree."""
        size, type = _size(step), f"i{8 * _size(step)}"
        place = "ptr addrspace(3) " + self.emit(
            f"getelementptr i8, ptr addrspace(3) @cells, i32 {address}"
        )
        if step.kind == "atomic":
            self.emit(f'atomicrmw add {place}, i32 1 syncscope("workgroup") monotonic')
        elif step.kind == "store":
            own = "%own" if size == 8 else self.emit(f"trunc i64 %own to {type}")
            self.put(f"store {type} {own}, {place}, align {size}")
        else:
            read = self.emit(f"load {type}, {place}, align {size}")
            wide = read if size == 8 else self.emit(f"zext {type} {read} to i64")
            total = self.emit(f"add i64 {self.emit('load i64, ptr addrspace(5) %sum')}, {wide}")
            self.put(f"store i64 {total}, ptr addrspace(5) %sum")


def _text(recipe: Recipe) -> str:
    writer = _Writer()
    writer.write(recipe.steps, "0")
    body = "\n".join(writer.lines)
    return f"""@cells = internal addrspace(3) global [{_BYTES} x i8] poison, align 8

define amdgpu_kernel void @{KERNEL}(ptr addrspace(1) %out, i32 %input) !reqd_work_group_size !0 {{
  %sum = alloca i64, addrspace(5)
  store i64 0, ptr addrspace(5) %sum
  %n = and i32 %input, {len(INPUTS) - 1}
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %wide = zext i32 %id to i64
  %own = mul i64 %wide, {0x0101010101010101}
{body}
  %result = load i64, ptr addrspace(5) %sum
  %mine = getelementptr i64, ptr addrspace(1) %out, i32 %id
  store i64 %result, ptr addrspace(1) %mine
  ret void
}}

!0 = !{{i32 {recipe.group_size}, i32 1, i32 1}}
"""


class _Touch(NamedTuple):
    item: int
    step: Step
    trips: tuple[int, ...]


def _trace(
    steps: Steps, known: Mapping[str, int], trips: tuple[int, ...]
) -> Iterator[tuple[Step, tuple[int, ...], int]]:
    """One work-item's barriers and accesses, each with the trips around it and its address."""
    names = {**known, "%trip": trips[-1] if trips else 0}
    for step in steps:
        name, operations = _formula(step)
        value = names[name]
        for opcode, operand in operations:
            value = _OPERATIONS[opcode](
                value, names[operand] if isinstance(operand, str) else operand
            )
        if len(step.bodies) == 2:
            yield from _trace(step.bodies[value != 0], known, trips)
        elif step.bodies:
            for trip in range(value + 1):
                yield from _trace(step.bodies[0], known, (*trips, trip))
        else:
            yield step, trips, value


def _has_race(recipe: Recipe, input: int, wave_size: int) -> bool:
    touches: dict[tuple[int, int], list[_Touch]] = defaultdict(list)  # by interval and byte
    for item in range(recipe.group_size):
        interval = 0
        for step, trips, address in _trace(recipe.steps, {"%id": item, "%n": input}, ()):
            interval += step.kind == "barrier"
            for byte in range(address, address + _size(step)) if step.kind != "barrier" else ():
                touches[interval, byte].append(_Touch(item, step, trips))

    def race(a: _Touch, b: _Touch) -> bool:
        if a.step.kind == b.step.kind != "store":
            return False
        is_one_store = a.step is b.step and a.trips == b.trips
        return is_one_store or a.item // wave_size != b.item // wave_size

    written = (each for each in touches.values() if any(t.step.kind != "load" for t in each))
    return any(race(*pair) for each in written for pair in combinations(each, 2))


def render(recipe: Recipe, wave_size: int) -> RacyProgram:
    racy = [input for input in INPUTS if _has_race(recipe, input, wave_size)]
    return RacyProgram(_text(recipe), recipe.group_size, racy)
