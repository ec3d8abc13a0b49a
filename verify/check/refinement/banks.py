"""The rules of register banks, stated apart from the compiler's table and held against its use.

The induction does not rest on this, so it can only cost a proof. It makes sure that the choices
which a witness reports are lawful, and are the ones that the code has made.
"""

from waveproof.specs.ir import inputs
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.operations import OPERATIONS
from waveproof.specs.witness import BankChoice, KernelWitness
from waveproof.verify.check.refinement.failure import Unprovable

_OF_THE_WAVE, _OF_A_LANE = frozenset({"SGPR", "SCC"}), frozenset({"VGPR", "VCC"})
_FOR_NUMBERS, _FOR_TRUTHS = frozenset({"SGPR", "VGPR"}), _OF_THE_WAVE | _OF_A_LANE
_PER_LANE = frozenset({*inputs.ITEM_ID, inputs.LANE_ID})


def check_banks(witness: KernelWitness, has_scalar_floats: bool) -> int:
    """Returns the number of choices. The witness's `results` must have been shown to hold."""
    values = [choice for choice in witness.banks if choice.result]
    homes = {choice.term: choice.home for choice in values}
    uniform: set[Term] = set()
    for choice in values:
        args = choice.term.args
        agree = bool(args) and all(arg in uniform or arg.op == "const" for arg in args)
        if agree or (not args and choice.result in _OF_THE_WAVE):
            uniform.add(choice.term)
    written = {(term, place.kind) for hints in witness.results.values() for place, term in hints}
    for choice in witness.banks:
        if fault := _operand_fault(choice, homes, uniform) or (
            choice.result and _result_fault(choice, uniform, written, has_scalar_floats)
        ):
            raise Unprovable("banks", f"{choice.mapping} for {choice.term}: {fault}")
    return len(witness.banks)


def _fits(value: Term, bank: str) -> bool:
    return bank in (_FOR_TRUTHS if value.width == 1 else _FOR_NUMBERS)


def _operand_fault(choice: BankChoice, homes: dict[Term, str], uniform: set[Term]) -> str:
    operands = (choice.term.args or choice.sources) if choice.result else (choice.term,)
    if len(operands) != len(choice.operands):
        return "it does not give a bank for each operand"
    for operand, bank in zip(operands, choice.operands, strict=True):
        if not _fits(operand, bank) or (not choice.result and bank not in ("SCC", "VCC")):
            return f"it cannot read {operand} from {bank}"
        if choice.result in _OF_THE_WAVE and bank in _OF_A_LANE:
            return f"the scalar unit cannot read {bank}"
        if choice.result in _OF_A_LANE and bank == "SCC":
            return "the vector unit cannot read SCC"
        if operand.op != "const" and operand not in homes:
            return f"{operand} has no bank"
        if bank in _OF_THE_WAVE and operand.op != "const" and operand not in uniform:
            return f"{operand} may differ from lane to lane, and {bank} has room for one value"
    return ""


def _result_fault(
    choice: BankChoice, uniform: set[Term], written: set[tuple[Term, str]], has_scalar_floats: bool
) -> str:
    term, row = choice.term, OPERATIONS[choice.term.op]
    if not (_fits(term, choice.result) and _fits(term, choice.home)):
        return f"{choice.result} or {choice.home} cannot hold {term.width} bits"
    is_short = has_scalar_floats and all(each.width <= 32 for each in (term, *term.args))
    if choice.result in _OF_THE_WAVE and (row.opaque or (row.is_float and not is_short)):
        return "only the vector unit has this operation"
    is_shared = term in uniform and term not in _PER_LANE
    if not is_shared and (choice.result in _OF_THE_WAVE or choice.home in _OF_THE_WAVE):
        return "it may differ from lane to lane, and a scalar bank has room for one value"
    if choice.is_placed and term.width > 1:
        word = T.extract(term, 0, 32) if term.width > 32 else term
        chosen, other = "sv" if choice.result == "SGPR" else "vs"
        if (word, other) in written and (word, chosen) not in written:
            return f"the code does not compute it in {choice.result}"
    return ""
