"""What was chosen, over what and why: for `--print-after`, and for the witness."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping

from waveproof.backend.gcn.banks.assignment import Assignment
from waveproof.backend.gcn.banks.choose import Decision, Offer
from waveproof.backend.gcn.banks.table import KINDS
from waveproof.backend.gcn.divergence.uniformity import Sharing
from waveproof.specs.ir.program import Load, Phi
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import BankChoice

Decisions = Mapping[Term, Decision] | None  # None if the defaults were kept


def _show_offer(offer: Offer) -> str:
    mapping, home = offer.choice
    parts = zip(Offer._fields[1:], offer[1:], strict=True)
    charges = " + ".join(f"{name} {cost}" for name, cost in parts if cost)
    return f"{mapping.name} in {home.value} for {offer.cost}" + f" ({charges})" * bool(charges)


def _why(banks: Assignment, term: Term, decisions: Decisions) -> str:
    """Empty where the lanes may differ, which leaves one mapping."""
    if term in banks.crowded:
        return "vector in VGPR, over scalar in SGPR; the SGPRs would spill in its loop"
    if term not in banks.choices:
        return ""
    if banks.follows(term):
        return "it follows its operands"
    if decisions is None:
        return "the default"
    if term not in decisions:
        return "the default, which no user has to copy"
    needs, offers = decisions[term]
    depth = banks.graph.flow.depth
    wishes = Counter((n.bank.value if n.bank else "any bank", depth(n.block)) for n in needs)
    users = (
        f"{count} in {bank}" + f" at loop depth {loops}" * bool(loops)
        for (bank, loops), count in wishes.items()
    )
    return f"{', over '.join(map(_show_offer, offers))}; uses: {', '.join(users) or 'none'}"


def _why_branch(banks: Assignment, condition: Term, block: int) -> str:
    scalar, masked = KINDS["branch"].mappings
    if banks.branch(block) is scalar:
        return f"scalar for {scalar.cost}, over vector for {masked.cost}; the lanes agree"
    if banks.uniformity.seen_from(condition, block) is Sharing.SCALAR:
        return "the lanes agree, but others may wait on the way"
    return ""


def _sources(banks: Assignment, term: Term) -> tuple[Term, ...]:
    graph = banks.graph
    definition = graph.definitions.get(term)
    if isinstance(definition, Phi):
        return tuple(value for values in graph.incoming[definition].values() for value in values)
    return tuple(graph.operands[definition][:1]) if isinstance(definition, Load) else ()


def bank_choices(
    banks: Assignment, decisions: Decisions, placed: Container[Term]
) -> Iterator[BankChoice]:
    """One for each value and branch. The values that are not `placed` got no register."""
    graph = banks.graph
    for term in graph.terms:
        if term.op == "const":
            continue
        kind, sources = banks.kind(term), () if term.args else _sources(banks, term)
        mapping, home = banks.choice(term)
        assert mapping.result is not None
        yield BankChoice(
            term,
            f"{kind.name}.{mapping.name}",
            tuple([mapping.bank_for(each).value for each in term.args or sources]),
            mapping.result.value,
            home.value,
            term in placed,
            sources,
            _why(banks, term, decisions),
        )
    for block, condition in graph.conditions.items():
        if branch := banks.branch(block):
            name, why = f"branch.{branch.name}", _why_branch(banks, condition, block)
            yield BankChoice(
                condition, name, (branch.truths.value,), "", "", False, (condition,), why
            )


def show_banks(banks: Assignment, decisions: Decisions) -> str:
    """Values have the names that `Graph.show` gives them."""
    graph, names = banks.graph, banks.graph.names()
    lines = {block: [f"block {block}:"] for block in graph.flow.order}
    branching = (block for block in graph.conditions if banks.branch(block))
    for choice in bank_choices(banks, decisions, ()):
        term, operands = choice.term, choice.sources or choice.term.args
        pairs = zip(operands, choice.operands, strict=True)
        text = f"{choice.mapping} {', '.join(f'{names[each]}:{bank}' for each, bank in pairs)}"
        if choice.result:
            moved = f" -> {choice.home}" * (choice.home != choice.result)
            operation = f"{term.op}.{term.width} by " * bool(term.args)
            text = f"{names[term]}:{choice.result}{moved} = {operation}{text}"
        block = graph.block[term] if choice.result else next(branching)
        lines[block].append(f"  {text.rstrip()}" + f"  ; {choice.why}" * bool(choice.why))
    return "".join(f"{line}\n" for text in lines.values() for line in text)
