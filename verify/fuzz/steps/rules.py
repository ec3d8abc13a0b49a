"""A step that writes the pattern of a selection rule as IR, so that every rule can be aimed at."""

from random import Random

from waveproof.backend.gcn.rules.rule import Rule, Unit
from waveproof.specs.ir.arithmetic import FCMP
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.operations import OPERATIONS
from waveproof.verify.fuzz.coverage import selection_rules
from waveproof.verify.fuzz.steps.integers import fitting, shift_amount
from waveproof.verify.fuzz.steps.small_floats import opaque_operation
from waveproof.verify.fuzz.values import I1, I32, Type, edge_integer, literal
from waveproof.verify.fuzz.writer import Writer, kind

_INSTRUCTIONS = {
    **{op: op for op in ("add", "sub", "mul", "and", "or", "xor", "fadd", "fmul")},
    **{op: f"icmp {op}" for op in ("eq", "ult", "slt")},
}
_APPROXIMATE = ("rcp", "rsq", "sqrt", "exp2", "log2", "sin", "cos", "div_fixup", "div_fmas")
_INTRINSICS = {
    **{op: op for op in ("umin", "umax", "smin", "smax", "bitreverse", "fma")},
    **{op: op[1:] for op in ("ffloor", "fceil", "ftrunc", "frint", "fcanonicalize", "fldexp")},
    **{
        op: f"amdgcn.{op.replace('_', '.').replace('log2', 'log')}"
        for op in (*_APPROXIMATE, "fract", "frexp_mant", "frexp_exp", "trig_preop")
    },
    **{op: f"{op}.sat" for op in ("fptosi", "fptoui")},
    "popcount": "ctpop",
    "fmin_ieee": "minimumnum",
    "fmax_ieee": "maximumnum",
}
_INTEGER_RESULTS = ("fcmp", "fclass", "fptosi", "fptoui", "frexp_exp")
_TRIES = 200


def _constants(rng: Random, rule: Rule, variables: list[Term]) -> dict[Term, Term]:
    """Values for the pattern's constants, if possible such that its guard holds."""
    for _ in range(_TRIES):
        chosen = {
            v: T.const(rng.choice((rng.randrange(33), edge_integer(rng, v.width))), v.width)
            for v in variables
        }
        if rule.guard is None or T.substitute(rule.guard, dict(chosen)) is T.TRUE:
            break
    return chosen


def _takes_float(term: Term, position: int) -> bool:
    operation = OPERATIONS[term.op]
    is_float = operation.is_float and not term.op.endswith("itofp")
    return is_float and operation.signature[position] in "wx"


def _high_product(w: Writer, type: Type, is_signed: bool, a: str, b: str) -> str:
    wide = Type(2 * type.width)
    product = w.op("mul", wide, *(w.resize(x, type, wide.width, is_signed) for x in (a, b)))
    return w.resize(w.op("lshr", wide, product, type.width), wide, type.width)


def _node(w: Writer, term: Term, type: Type, args: list[tuple[Type, str]]) -> str:
    op, (first, a), b = term.op, args[0], args[-1][1]
    if op in _INSTRUCTIONS:
        return w.op(_INSTRUCTIONS[op], first, a, b)
    if op in _INTRINSICS:
        if op == "frexp_exp" and first.width == 16:
            return w.resize(w.call(_INTRINSICS[op], Type(16), *args), Type(16), 32, True)
        return w.call(_INTRINSICS[op], type, *args)
    if OPERATIONS[op].opaque:
        return opaque_operation(w, op, [value for _, value in args])
    match op:
        case "shl" | "lshr" | "ashr":
            amount = int(b) % type.width if b[0] != "%" else shift_amount(w, type, b)
            return w.op(op, type, a, amount)
        case "umulh" | "smulh":
            return _high_product(w, type, op == "smulh", a, b)
        case "clz" | "ctz":
            return w.call("ctlz" if op == "clz" else "cttz", type, *args, (I1, "false"))
        case "zext" | "sext" | "extract":
            shifted = w.op("lshr", first, a, term.value) if term.value else a
            return w.resize(shifted, first, type.width, op == "sext")
        case "ite":
            return w.select(type, a, args[1][1], b)
        case "fcmp":
            predicate = next(name for name, outcomes in FCMP.items() if outcomes == term.value)
            return w.op(f"fcmp {predicate}", first, a, b)
        case "fclass":
            return w.call("amdgcn.class", I1, (first, w.plain_bits(first, a)), args[1])
        case "fconvert" | "sitofp" | "uitofp":
            opcode = op if op != "fconvert" else "fpext" if type.width > first.width else "fptrunc"
            return w.emit(f"{opcode} {first} {a} to {type}")
    # The steps of a division come from a division, and what else is unknown from nothing.
    return w.op("fdiv", first, a, b) if op.startswith("div_") else w.pick(type)


def _write(w: Writer, rule: Rule) -> tuple[Type, str]:
    order = postorder([rule.pattern])
    constants = _constants(w.rng, rule, [t for t in order if t.op == "var" and t.name[0] == "k"])
    fits = {fit.variable: fit for fit in rule.fits}
    written: dict[Term, tuple[Type, str]] = {}

    def operand(term: Term, type: Type) -> tuple[Type, str]:
        if term.op == "const" or term in constants:
            return type, literal(type, constants.get(term, term).value)
        if term in fits and term not in written:
            written[term] = type, fitting(w, type, fits[term].bits, fits[term].is_signed)
        elif term not in written:
            written[term] = type, w.condition() if type == I1 else w.pick(type, constant=False)
        old, value = written[term]
        if old == type:
            return type, value
        return type, w.emit(f"bitcast {old} {w.plain_bits(old, value)} to {type}")

    for term in order:
        if term.args:
            args = [
                operand(a, Type(a.width, _takes_float(term, n))) for n, a in enumerate(term.args)
            ]
            type = Type(
                term.width, OPERATIONS[term.op].is_float and term.op not in _INTEGER_RESULTS
            )
            type = args[0][0] if term.op == "div_scale_flag" else type
            written[term] = type, _node(w, term, type, args)
    return written[rule.pattern]


@kind("amdgcn", weight=12)
def rule(w: Writer) -> None:
    unit, chosen = selection_rules()[w.current.step.rule]
    w.current.wants_uniform = unit is not Unit.VECTOR
    w.current.wants_divergent = unit is Unit.VECTOR and w.chance(70)
    if not chosen.pattern.args:
        return
    type, value = _write(w, chosen)
    if chosen.pattern.op in (*_APPROXIMATE, "trig_preop", "frexp_exp", "fcanonicalize"):
        w.output(type, value, is_loose=True)
    elif type == I1 and unit is not Unit.VECTOR and w.chance(60):
        # A scalar select reads SCC, and a vector select reads a mask.
        w.current.wants_uniform = unit is Unit.CONDITION
        w.current.wants_divergent = unit is Unit.SCALAR
        w.result(I32, w.select(I32, value, w.pick(I32, constant=False), w.pick(I32)))
    else:
        w.result(type, value)
