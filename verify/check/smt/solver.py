"""The solver. An answer depends on the query alone, and not on the clock or on earlier queries."""

from collections.abc import Mapping, Sequence

import z3

from waveproof.specs.terms.core import Term
from waveproof.verify.check.smt import export
from waveproof.verify.check.smt.smtlib import Lowering, script

DEFAULT_BUDGET = 3_000_000  # about a second
_QUICK_BUDGET = 40_000

# A context takes 17 MB, and faulting those pages in anew would triple the cost of a small query.
# Once glibc has seen a block of this size freed, it keeps that much for the next context.
bytes(24 << 20)


class Undecided(Exception):
    """The solver used up its budget."""


def counterexample(
    claim: Term,
    assuming: Sequence[Term] = (),
    *,
    budget: int = DEFAULT_BUDGET,
    exact: bool = False,
    lowering: Lowering | None = None,
) -> dict[Term, int] | None:
    """None if `claim` holds wherever all of `assuming` do, and else values that break it.

    With uninterpreted operations (see `smtlib`) such values may be spurious.
    """
    text, variables = script(claim, assuming, exact=exact, lowering=lowering)
    model = solve(text, budget=budget)
    if model is None:
        return None
    return {term: model.get(name, 0) for name, term in variables.items()}


def solve(text: str, *, budget: int = DEFAULT_BUDGET) -> Mapping[str, int] | None:
    """None if the SMT-LIB assertions contradict each other, and else a model of their constants."""
    model = _ask(text, budget)
    export.record(text, "unsat" if model is None else "sat")
    return model


def _ask(text: str, budget: int) -> Mapping[str, int] | None:
    # Z3 orders its search by the numbers of its terms, which in a used context are any.
    context = z3.Context()
    assertions = z3.parse_smt2_string(text, ctx=context)
    # The plain core starts fastest, and the full pipeline is far better on hard questions.
    for create, share in ((z3.SimpleSolver, min(budget, _QUICK_BUDGET)), (z3.Solver, budget)):
        solver = create(ctx=context)
        solver.set("rlimit", share)
        solver.set("ctrl_c", False)  # or an interrupt would become an answer
        solver.add(assertions)
        answer = solver.check()
        if answer == z3.unsat:
            return None
        if answer == z3.sat:
            break
    else:
        raise Undecided(solver.reason_unknown())
    model = solver.model()
    values = ((name.name(), model[name]) for name in model.decls() if name.arity() == 0)
    return {
        name: value.as_long()
        for name, value in values
        if isinstance(value, z3.BitVecNumRef | z3.IntNumRef)
    }
