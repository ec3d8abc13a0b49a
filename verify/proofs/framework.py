"""What a family of proofs is written with.

A module of this package that has a function `proofs() -> Iterable[Proof]` is found by itself.
"""

import inspect
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any, Literal, NamedTuple, TypeVar

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.verify.check.smt import export, solver
from waveproof.verify.check.smt.smtlib import Lowering, script

BUDGET = 100_000_000  # solver steps for one query: about half a minute

Item = TypeVar("Item")
Method = Literal["smt", "exhaustive", "assumed"]


class Refuted(Exception):
    """The statement is false. The message gives concrete operands and both results."""


@dataclass
class Session:
    """One proof's way to the solver. A query that uses up its budget raises `Undecided`.

    `exhaustive` asks for sweeps that take minutes. `note` is shown beside the result.
    """

    name: str
    exhaustive: bool = False
    smtlib: Path | None = None
    note: str = ""
    sampled: bool = False
    queries: int = 0
    satisfied: str = ""  # the last query that had a model
    random: Random = field(init=False)
    _contradictions: set[str] = field(init=False, default_factory=set)

    def __post_init__(self) -> None:
        self.random = Random(self.name)

    def solve(self, text: str, budget: int = BUDGET) -> Mapping[str, int] | None:
        """None if the SMT-LIB assertions contradict each other, and else a model."""
        if text in self._contradictions:
            return None
        model = solver.solve(text, budget=budget)
        if model is None:
            self._contradictions.add(text)
            self.export(text, "unsat")
        else:
            self.satisfied = text
        return model

    def export(self, text: str, status: str) -> None:
        self.queries += 1
        if self.smtlib is not None:
            stem = re.sub(r"[^\w.+-]", "_", self.name)
            export.write(self.smtlib / f"{stem}.{self.queries}.smt2", text, status)

    def some(self, items: list[Item], count: int, what: str) -> list[Item]:
        """All of `items` in an exhaustive run, and else a seeded sample that the note admits to."""
        if self.exhaustive or len(items) <= count:
            return items
        self.admit(f"a seeded sample of {count} of {len(items)} {what}, each for all operands")
        return self.random.sample(items, count)

    def admit(self, note: str) -> None:
        """Say that only some of the cases were covered, and which."""
        self.sampled, self.note = True, note

    def counterexample(
        self,
        claim: Term,
        assuming: Sequence[Term] = (),
        *,
        exact: bool = False,
        lowering: Lowering | None = None,
        budget: int = BUDGET,
    ) -> dict[Term, int] | None:
        """As `verify.smt.solver.counterexample`."""
        if claim is T.TRUE:
            return None
        text, variables = script(claim, assuming, exact=exact, lowering=lowering)
        model = self.solve(text, budget)
        if model is None:
            return None
        return {term: model.get(name, 0) for name, term in variables.items()}


class Proof(NamedTuple):
    """`check` returns if the statement holds, and raises `Refuted` if it does not.

    `name` starts with the family, as in `select/`. `subject` is the production function, class or
    named row that is proved, for its file and line. An `assumed` proof tests samples, and has a
    `reason`.
    """

    name: str
    check: Callable[[Session], None]
    subject: Any
    method: Method = "smt"
    reason: str = ""

    @property
    def place(self) -> str:
        if not callable(self.subject):
            return _place_of_row(self.subject)
        code = getattr(inspect.unwrap(self.subject), "__code__", None)
        if code is not None:
            return f"{code.co_filename}:{code.co_firstlineno}"
        if not inspect.isclass(self.subject):  # it was compiled
            module = getattr(self.subject, "__objclass__", self.subject).__module__
            return f"{sys.modules[module].__file__}:1"
        return f"{inspect.getsourcefile(self.subject)}:{inspect.getsourcelines(self.subject)[1]}"


def _place_of_row(row: Any) -> str:
    """Data has no line of its own. This is the first that has its name, beside its class."""
    home = Path(inspect.getfile(type(row)))
    stem = re.split(r"[\d_]", row.name)[0]
    for text in (f'"{row.name}"', (getattr(row, "code", "") or row.name).split()[0], f'"{stem}'):
        for path in sorted(home.parent.glob("*.py")):
            for number, line in enumerate(path.read_text().splitlines(), 1):
                if text in line:
                    return f"{path}:{number}"
    return f"{home}:1"
