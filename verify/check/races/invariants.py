"""Invariants of loops: guessed from their bounds, and then weeded until the rest are inductive."""

from collections.abc import Iterator
from dataclasses import replace

from waveproof.specs.ir.program import Phi
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.verify.check.races.launch import all_of
from waveproof.verify.check.races.shape import Shape, roots_of
from waveproof.verify.check.races.walk import Arrival, Context, Walk, defined_in, step_of
from waveproof.verify.check.smt.solver import Undecided, counterexample

_COMPARISONS = ("ult", "slt", "eq")
_MOST_BOUNDS = 4


def _guesses(shape: Shape, header: int, phi: Phi) -> Iterator[Term]:
    body, inner, root = shape.control.loops[header], defined_in(shape, header), phi.result
    following = {value: root for source, value in phi.incoming.items() if source in body}
    bounds = [value for source, value in phi.incoming.items() if source not in body]
    bounds = bounds if len(bounds) == 1 else []  # or it may not be defined on every way in
    for block in (shape.blocks[n] for n in sorted(body)):
        if block.condition is None or body.issuperset(block.successors):
            continue
        # What lets the loop go on with the next value holds of the phi in the next trip.
        stays = block.condition if block.successors[0] in body else T.not_(block.condition)
        restated = T.substitute(stays, dict(following))
        if roots_of([restated]) & inner == {root}:
            yield restated
        tests = (term for term in postorder([block.condition]) if term.op in _COMPARISONS)
        sides = (side for test in tests for side in test.args if side.width > 1)
        bounds += (
            T.resize(side, root.width) for side in sides if roots_of([side]).isdisjoint(inner)
        )
    for bound in list(dict.fromkeys(bounds))[:_MOST_BOUNDS]:
        for less in (T.ult, T.slt):
            yield from (less(root, bound), T.not_(less(bound, root)), T.not_(less(root, bound)))
    yield from (T.ne(root, 0), T.not_(T.slt(root, 0)), T.eq(T.and_(root, T.add(root, -1)), 0))


def _on_arrival(context: Context, header: int, claim: Term, arrival: Arrival) -> Term:
    _, source, walk = arrival
    passed = {phi.result: phi.incoming[source] for phi in context.shape.blocks[header].phis}
    return walk.value(T.substitute(claim, passed))


def _holding(context: Context, claims: dict[Term, Term], condition: Term) -> list[Term]:
    """The keys of `claims` whose values follow from `condition`."""
    claims = {key: claim for key, claim in claims.items() if claim is not T.FALSE}
    while claims:
        flags = {key: T.var(f"holds.{n}", 1) for n, key in enumerate(claims)}
        defining = [T.eq(flags[key], claim) for key, claim in claims.items()]
        try:
            model = counterexample(
                all_of([*flags.values()]), [context.launch.facts, condition, *defining]
            )
        except Undecided:
            return []
        if model is None:
            break
        claims = {key: claim for key, claim in claims.items() if model[flags[key]]}
    return list(claims)


def with_invariants(context: Context) -> Context:
    shape = context.shape
    phis = {
        header: [
            p
            for p in shape.blocks[header].phis
            if p.result in shape.relevant and 1 < p.result.width <= 64
        ]
        for header in shape.control.loops
    }
    guesses = {
        header: list(dict.fromkeys(g for phi in own for g in _guesses(shape, header, phi)))
        for header, own in phis.items()
    }
    is_settled = False
    while not is_settled:
        walk, is_settled = Walk(replace(context, invariants=guesses)).start(0, 0, T.TRUE), True
        for header in sorted(walk.entering, key=shape.position.__getitem__):
            for arrival in (*walk.entering[header], *walk.going_back.get(header, ())):
                claims = {g: _on_arrival(context, header, g, arrival) for g in guesses[header]}
                guesses[header] = _holding(context, claims, arrival[0])
                is_settled &= len(guesses[header]) == len(claims)
    unwrapped = set()
    for header, arrivals in walk.going_back.items():
        rising = [phi for phi in phis[header] if step_of(shape, header, phi)]
        for condition, source, _ in arrivals:
            claims = {
                p.result: walk.value(T.not_(T.ult(p.incoming[source], p.result))) for p in rising
            }
            held = _holding(context, claims, condition)
            rising = [phi for phi in rising if phi.result in held]
        unwrapped |= {phi.result for phi in rising}
    return replace(context, invariants=guesses, unwrapped=frozenset(unwrapped))
