"""The banks, the mappings of each kind of operation, and the copies between banks.

| Bank | A number | A truth value |
| SGPR | its words | a mask of all ones or zero |
| VGPR | each lane's words | 0 or 1 |
| SCC | | the bit |
| VCC | | a lane mask, in vcc or any other SGPRs |

Selection runs these rows, and `waveproof prove` reads them.
"""

from collections.abc import Iterator
from enum import Enum
from functools import cache
from typing import NamedTuple

from waveproof.backend.gcn.rules.rule import Unit
from waveproof.backend.gcn.rules.scalar_floats import SCALAR_FLOAT_OPERATIONS
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.operations import OPERATIONS


class Bank(Enum):
    SGPR = "SGPR"
    VGPR = "VGPR"
    SCC = "SCC"
    VCC = "VCC"

    __hash__ = object.__hash__  # that of `Enum` is written in Python


SGPR, VGPR, SCC, VCC = Bank.SGPR, Bank.VGPR, Bank.SCC, Bank.VCC
SCALAR_BANKS = (SGPR, SCC)  # they hold one value for the wave

# What an instruction costs. The scalar unit works beside the vector unit, so it wins a tie.
S, V = 4, 5
_VECTOR_LOAD = 12 * V  # for its latency


class Mapping(NamedTuple):
    """One way to carry out an operation: the banks of its result and of its operands, by type.

    `unit` names the selection rules that do the work. What has no rules has its instruction in
    `code`. The vector unit also takes a few numbers from SGPRs, as `bus.py` allows.
    """

    name: str
    unit: Unit
    result: Bank | None
    numbers: Bank
    truths: Bank
    cost: int
    code: str = ""

    def bank_for(self, operand: Term) -> Bank:
        return self.truths if operand.width == 1 else self.numbers


class Kind(NamedTuple):
    """Operations with the same mappings. The last takes any operands.

    Where all operands are scalar the default is the first, with its result then copied to `home`.
    """

    name: str
    mappings: tuple[Mapping, ...]
    home: Bank | None = None


def _scalar(cost: int, result: Bank | None = SGPR, truths: Bank = SCC, code: str = "") -> Mapping:
    return Mapping("scalar", Unit.SCALAR, result, SGPR, truths, cost, code)


def _condition(cost: int) -> Mapping:
    return Mapping("condition", Unit.CONDITION, SCC, SGPR, SGPR, cost)


def _vector(cost: int, result: Bank | None = VGPR, truths: Bank = VCC, code: str = "") -> Mapping:
    return Mapping("vector", Unit.VECTOR, result, VGPR, truths, cost, code)


def _kinds(*kinds: Kind) -> dict[str, Kind]:
    return {kind.name: kind for kind in kinds}


KINDS = _kinds(
    Kind("logic", (_scalar(S), _vector(V))),
    Kind("truth-logic", (_scalar(S, truths=SGPR), _condition(S), _vector(S, VCC))),
    Kind("arithmetic", (_scalar(S), _vector(V))),
    Kind("product", (_scalar(S), _vector(2 * V))),  # the vector unit has a quarter of the rate
    Kind("wide-product", (_scalar(2 * S), _vector(2 * V))),
    Kind("wide-shift", (_scalar(S), _vector(2 * V))),
    Kind("carry", (_scalar(2 * S), _vector(2 * V))),
    Kind("compare", (_condition(S), _vector(V, VCC))),
    Kind("wide-order", (_condition(3 * S), _vector(V, VCC))),
    Kind("bit-test", (_condition(S), _vector(2 * V, VCC))),
    Kind("select", (_scalar(S), _vector(V))),
    Kind("extract", (_scalar(S), _vector(V))),
    Kind("extend", (_scalar(S), _vector(V))),
    # Whole words are taken out of a value, or put into one, by naming their registers.
    Kind("extract-words", (_scalar(0), _vector(0))),
    Kind("insert-words", (_scalar(0), _vector(0))),
    Kind("simple-float", (_scalar(S), _vector(V))),
    Kind("float-compare", (_condition(S), _vector(V, VCC))),
    Kind("float", (_vector(V),)),
    Kind("float-test", (_vector(V, VCC),)),
    # Division goes through floats and ends in one of these. Reading it back keeps the rest scalar.
    Kind("to-integer", (_vector(V),), home=SGPR),
    Kind(
        "phi",
        (
            _scalar(0, truths=SGPR, code="s_mov_b32 d, a"),
            _vector(0, truths=VGPR, code="v_mov_b32 d, a"),
        ),
    ),
    Kind(
        "load",
        (
            _scalar(S, code="s_load_b32 d, a, off"),
            _vector(_VECTOR_LOAD, code="global_load_b32 d, a, off"),
        ),
    ),
    Kind(
        "branch",
        (
            _scalar(S, None, code="s_cbranch_scc1 0"),
            _vector(3 * S, None, code="s_and_saveexec_b{mask} t, a"),  # with a skip and a restore
        ),
    ),
)
RENAMINGS = (KINDS["extract-words"], KINDS["insert-words"])

_BY_OPERATION = {
    **dict.fromkeys(("and", "or", "xor"), ("logic", "truth-logic", "logic")),
    **dict.fromkeys(("add", "sub"), ("arithmetic", "arithmetic", "carry")),
    **dict.fromkeys(("shl", "lshr", "ashr"), ("arithmetic", "arithmetic", "wide-shift")),
    **dict.fromkeys(("mul", "umulh", "smulh"), ("product", "product", "wide-product")),
    **dict.fromkeys(("ult", "slt"), ("compare", "compare", "wide-order")),
    **dict.fromkeys(("fptosi", "fptoui"), ("to-integer",) * 3),
    "eq": ("compare",) * 3,
    "ite": ("select",) * 3,
    "concat": ("insert-words",) * 3,
}  # where the first operand has up to a word, one bit, and more than a word


def kind_of(term: Term, target: Target) -> Kind:
    """Of a legal term that has operands."""
    op, width = term.op, term.width
    if op == "extract":
        return KINDS["bit-test" if width == 1 else op if term.value % 32 else "extract-words"]
    if op in ("zext", "sext"):
        return KINDS["extend" if width <= 32 else "insert-words"]
    is_simple = op in SCALAR_FLOAT_OPERATIONS and term.args[0].width == 32 and width in (1, 32)
    if is_simple and target.has(Feature.SCALAR_FLOATS):
        return KINDS["float-compare" if width == 1 else "simple-float"]
    if op in _BY_OPERATION:
        source = term.args[0].width
        return KINDS[_BY_OPERATION[op][2 if source > 32 else source == 1]]
    if OPERATIONS[op].is_float or OPERATIONS[op].opaque:
        return KINDS["float-test" if width == 1 else "float"]
    return KINDS["arithmetic"]


class Repair(NamedTuple):
    """A copy of a truth value, or of one word, from `a` to `d`. `t` is a spare lane mask."""

    source: Bank
    destination: Bank
    is_truth: bool
    cost: int
    code: str
    needs_uniform: bool = False  # all active lanes must agree

    @property
    def name(self) -> str:
        what = "truth" if self.is_truth else "word"
        return f"{what}.{self.source.value}-{self.destination.value}"


REPAIRS = (
    Repair(SGPR, VGPR, False, V, "v_mov_b32 d, a"),
    Repair(VGPR, SGPR, False, V + 1, "v_readfirstlane_b32 d, a", needs_uniform=True),
    Repair(SCC, SGPR, True, S, "s_cselect_b{mask} d, -1, 0"),
    Repair(SGPR, SCC, True, S, "s_cmp_lg_u32 a, 0"),
    Repair(SGPR, VCC, True, 0, ""),
    Repair(VCC, SCC, True, S, "s_and_b{mask} t, a, exec", needs_uniform=True),
    Repair(VCC, VGPR, True, V, "v_cndmask_b32 d, 0, 1, a"),
    Repair(VGPR, VCC, True, V, "v_cmp_ne_u32 d, 0, a"),
)


class Route(NamedTuple):
    """Repairs that follow each other."""

    repairs: tuple[Repair, ...]
    cost: int
    needs_uniform: bool


def _routes(source: Bank, is_truth: bool, taken: tuple[Repair, ...]) -> Iterator[Route]:
    yield Route(taken, sum(r.cost for r in taken), any(r.needs_uniform for r in taken))
    for repair in REPAIRS:
        if (repair.source, repair.is_truth) == (source, is_truth) and repair not in taken:
            yield from _routes(repair.destination, is_truth, (*taken, repair))


@cache
def route(source: Bank, destination: Bank, is_truth: bool) -> Route:
    """The cheapest way between two banks. It raises `ValueError` if there is none."""
    found = [
        each
        for each in _routes(source, is_truth, ())
        if (each.repairs[-1].destination if each.repairs else source) is destination
    ]
    return min(found, key=lambda each: (each.cost, len(each.repairs)))
