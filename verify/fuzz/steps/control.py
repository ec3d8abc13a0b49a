"""Steps that branch and loop. Every loop has a counter that ends it within a few trips."""

from waveproof.verify.fuzz.recipe import Steps
from waveproof.verify.fuzz.values import I1, I32
from waveproof.verify.fuzz.writer import Loop, Variable, Writer, kind


def _is_convergent(w: Writer) -> bool:
    """A step that wants uniform operands takes no others, so the group stays together in it."""
    return w.is_convergent and w.current.wants_uniform


def _variables(w: Writer) -> list[Variable]:
    types = [I1 if w.chance(15) else w.type() for _ in range(w.rng.choice((0, 1, 1, 2, 3)))]
    return [w.variable(type, w.pick(type), _is_convergent(w)) for type in types]


def _body(w: Writer, steps: Steps, variables: list[Variable], is_convergent: bool) -> None:
    """Steps that may use the variables, and then give them new values."""
    with w.scope(is_convergent):
        for variable in variables:
            w.offer(variable, must_be_used=False)
        w.write(steps)
        for variable in variables:
            w.assign(variable, w.pick(variable.type))


def _arms(w: Writer, labels: list[str], join: str, variables: list[Variable]) -> None:
    is_convergent = _is_convergent(w)
    for at, (label, steps) in enumerate(zip(labels, w.current.step.bodies, strict=True)):
        falls_through = w.chance(25) and at + 1 < len(labels)
        w.label(label)
        _body(w, steps, variables, is_convergent)
        w.do(f"br label %{labels[at + 1] if falls_through else join}")
    w.label(join)
    for variable in variables:
        w.offer(variable)


def _conditional(w: Writer) -> None:
    variables, join = _variables(w), w.fresh("join")
    labels = [w.fresh("arm") for _ in w.current.step.bodies]
    w.do(f"br i1 {w.condition()}, label %{labels[0]}, label %{[*labels, join][1]}")
    _arms(w, labels, join, variables)


@kind("branches", weight=2, bodies=1)
def if_then(w: Writer) -> None:
    _conditional(w)


@kind("branches", weight=2, bodies=2)
def if_else(w: Writer) -> None:
    _conditional(w)


@kind("branches", bodies=3)
def switch(w: Writer) -> None:
    variables, join = _variables(w), w.fresh("join")
    labels = [w.fresh("case") for _ in w.current.step.bodies]
    numbers = w.rng.sample(range(8), w.rng.randint(3, 7))
    targets = labels + [w.rng.choice([*labels, join]) for _ in numbers[3:]]
    cases = " ".join(f"i32 {n}, label %{to}" for n, to in zip(numbers, targets, strict=True))
    w.do(f"switch i32 {w.small(8)}, label %{w.rng.choice([*labels, join])} [{cases}]")
    _arms(w, labels, join, variables)


class _Looping:
    """The parts that all loops have. `again` counts a trip, and says if there may be another."""

    def __init__(self, w: Writer) -> None:
        self.w = w
        self.is_convergent = _is_convergent(w)
        self.variables = _variables(w)
        self.limit = w.small(4) if w.chance(80) else str(w.rng.randint(1, 3))
        self.counter = w.variable(I32, "0", self.is_convergent)
        self.header, self.exit = w.fresh("loop"), w.fresh("exit")

    def again(self, target: str) -> None:
        w = self.w
        count = w.read(self.counter)
        w.assign(self.counter, w.op("add", I32, count, 1))
        w.do(
            f"br i1 {w.op('icmp ult', I32, count, self.limit)}, label %{target}, label %{self.exit}"
        )

    def leave(self, how: str) -> None:
        if how == "continue":
            self.again(self.header)
        else:
            self.w.do(f"br label %{self.exit}")

    def body(self, number: int) -> None:
        w = self.w
        w.loops.append(Loop(self.is_convergent, self.leave))
        with w.scope(self.is_convergent):
            w.offer(self.counter, must_be_used=False)
            _body(w, w.current.step.bodies[number], self.variables, self.is_convergent)
        w.loops.pop()

    def finish(self) -> None:
        self.w.label(self.exit)
        self.w.offer(self.counter, must_be_used=not self.variables)
        for variable in self.variables:
            self.w.offer(variable)


def _rotate(w: Writer, variables: list[Variable]) -> None:
    values = [w.read(variable) for variable in variables]
    for at, variable in enumerate(variables):
        w.assign(
            variable, w.op("sub", I32, values[at - 1], values[at]) if at % 3 else values[at - 1]
        )


@kind("loops", weight=3, bodies=1)
def loop(w: Writer) -> None:
    parts, tests_first = _Looping(w), w.chance(40)
    # Many values that pass round among themselves need parallel copies, and may spill.
    crowd = w.rng.choice((0, 0, 2, 5, 40, 120 if w.has("spills") else 9)) * w.has("pressure")
    passed = [w.variable(I32, w.pick(I32), parts.is_convergent) for _ in range(crowd)]
    w.do(f"br label %{parts.header}")
    w.label(parts.header)
    if tests_first:
        parts.again(inside := w.fresh("body"))
        w.label(inside)
    _rotate(w, passed)
    parts.body(0)
    if tests_first:
        w.do(f"br label %{parts.header}")
    else:
        parts.again(parts.header)
    parts.finish()
    for variable in passed:
        w.output(I32, w.read(variable))


@kind("loops irreducible", weight=2, bodies=2)
def two_entry_loop(w: Writer) -> None:
    parts, second = _Looping(w), w.fresh("middle")
    w.do(f"br i1 {w.condition()}, label %{parts.header}, label %{second}")
    had_trips, w.has_trips = w.has_trips, False
    w.label(parts.header)
    parts.body(0)
    w.do(f"br label %{second}")
    w.label(second)
    parts.body(1)
    w.has_trips = had_trips
    parts.again(parts.header)
    parts.finish()


@kind("branches", weight=3)
def jump_out(w: Writer) -> None:
    """Break or continue any loop around here, or return."""
    depth, how = w.rng.choice((1, 1, 1, 2, 3)), w.rng.choice(("break", "break", "continue"))
    returns = w.chance(15)
    if not returns and not w.loops:
        return
    left = w.loops if returns else w.loops[-depth:]
    # A loop that may hold a barrier can only be left by the whole group.
    if any(around.is_convergent for around in left):
        if not w.is_convergent:
            return
        w.current.wants_uniform = True
    away, stay = w.fresh(how), w.fresh("stay")
    w.do(f"br i1 {w.op('and', I1, w.condition(), w.condition())}, label %{away}, label %{stay}")
    w.label(away)
    if returns:
        w.do("ret void")
        if not _is_convergent(w):
            w.has_returned, w.is_convergent = True, False
    else:
        left[0].leave(how)
    w.label(stay)
