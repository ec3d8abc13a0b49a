"""The lemmas hold, every rule has a proof, and a fault planted in production code is refuted."""

import inspect
import types
from dataclasses import replace
from functools import partial

import pytest

from waveproof.backend.gcn.banks import bus
from waveproof.backend.gcn.rules import floats, index, narrow, scalar, vector
from waveproof.backend.gcn.rules.rule import Rule, Unit
from waveproof.backend.gcn.select import builder, signs
from waveproof.backend.passes.rewrite import engine, legalize, offsets, simplify
from waveproof.backend.passes.rewrite import narrow as narrowing
from waveproof.backend.passes.rewrite.rule import rule
from waveproof.specs.assumptions import is_sampled
from waveproof.specs.lemmas import (
    catalog,
    conversions,
    division,
    expansions,
    float_division,
    float_functions,
    float_identities,
    folds,
    multiplication,
)
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms import known_bits
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.verify.proofs import rewrites, runner, selection
from waveproof.verify.proofs.framework import Proof
from waveproof.verify.proofs.lemmas import long_division

# These take seconds each, and are left to `waveproof prove`.
SLOW = ("fptoi.", "itofp.", "fconvert.", "div.magnitudes", "udiv.bits", "r600.scale", "div.widen")
SLOW += ("udiv.power", "sdiv.power", "udiv.constant", "sdiv.constant", "canonical.result")


def outcome(check, subject=None):
    return runner.attempt(Proof("planted", check, subject or check.func))


def edited(module, old, new):
    """A copy of a production module, with one edit to its text."""
    source = inspect.getsource(module)
    assert old in source
    copy = types.ModuleType(module.__name__)
    exec(source.replace(old, new), vars(copy))
    return copy


@pytest.mark.parametrize("name", [x.name for x in catalog.STATED if not x.name.startswith(SLOW)])
def test_the_lemma_holds(name):
    result = runner.attempt(runner.catalog()[f"lemma/{name}"])
    assert result.status == ("assumed" if result.method == "assumed" else "proved"), result.detail
    assert result.sampled == is_sampled(catalog.LEMMAS[name].assumptions)


def test_everything_has_a_proof_and_little_is_assumed():
    proofs = runner.catalog()
    for identity, *_ in engine.RULES:
        family = "lemma" if isinstance(identity, Lemma) else "select/rewrite"
        assert f"{family}/{identity.name}" in proofs
    for unit, table in index.TABLES.items():
        assert all(f"select/{unit.value}/{each.name}" in proofs for each in table)
    assumed = [proof for proof in proofs.values() if proof.method == "assumed"]
    assert all(proof.reason for proof in assumed)
    assert len(assumed) <= 0.03 * len(proofs)


def test_a_lemma_applies_only_where_its_proof_went():
    lemma = catalog.LEMMAS["mul.negation"]
    assert lemma.apply(T.mul(T.var("x", 128), -1), KnownBits())
    assert lemma.apply(T.mul(T.var("x", 129), -1), KnownBits()) is None


def test_a_lemma_checks_its_guard():
    x, short = T.var("x", 32), T.zext(T.var("short", 16), 32)
    lemma = catalog.LEMMAS["udiv.short"]
    assert lemma.apply(T.binary("udiv", short, x), KnownBits())
    assert lemma.apply(T.binary("udiv", x, short), KnownBits()) is None


@pytest.mark.parametrize(
    ("module", "name", "old", "new"),
    [
        (simplify, "and.needless", "known.covers(y, x)", "known.covers(x, y)"),
        (simplify, "shift.masked_amount", "T.const(31, 32)", "T.const(15, 32)"),
        (simplify, "shift.back", "t.width - j):", "t.width - j + (j == 37 == k + 1)):"),
        (narrowing, "word.low_compare", '"ult" if t.op == "slt" else t.op', "t.op"),
        (offsets, "offset.zext", "known.sum_fits(x, c, 32)", "known.fits(c, 16)"),
        (legalize, "split.sum", "T.or_(T.ult(part, a), T.ult(total, part))", "T.ult(part, a)"),
        (legalize, "widen.compare", '"ashr", "slt", ', '"ashr", '),
    ],
)
def test_a_fault_in_a_rewrite_rule(module, name, old, new):
    (identity,) = (r.identity for r in edited(module, old, new).RULES if r.identity.name == name)
    result = outcome(partial(rewrites.prove_rule, identity))
    assert result.status == "refuted"
    assert "x = 0x" in result.detail and result.detail.count(" is ") == 2


def test_a_rule_that_never_applies():
    def guard(known, x):
        return known.holds(T.ult(x, 4)) and known.holds(T.eq(x, 9))

    never = rule("never", "add.32(x, 0)", lambda x: x, guard)
    assert "never applies" in outcome(partial(rewrites.prove_rule, never.identity)).detail


@pytest.mark.parametrize(
    ("module", "name", "old", "new"),
    [
        (multiplication, "mul.signed_halves", "fits_signed(y, 32)", "fits_signed(y, 33)"),
        (division, "udiv.reciprocal", "(1 - 2.0**-21)", "(1 - 2.0**-24)"),
        (division, "udiv.reciprocal", "for _ in range(2)", "for _ in range(1)"),
        (division, "udiv.short", "SHORT_DIVIDEND = 20", "SHORT_DIVIDEND = 24"),
        (division, "udiv.constant", "excess * bound <= scale", "excess * bound <= 2 * scale"),
        (conversions, "itofp.leading_half", "umin(T.extract(aligned, 0, half), 1)", "0"),
        (conversions, "itofp.leading_half", "(aligned, 0, half), 1)", "(aligned, 1, half), 1)"),
        (conversions, "itofp.double", "to_float(low(x), 64))", "to_float(low(x), 64, True))"),
        (conversions, "fptoi.double", 'x = fp.op("ftrunc", x)', "pass"),
        (division, "div.magnitudes", "fits_signed(x, 32):\n", "fits_signed(x, 33):\n"),
        (division, "udiv.constant", "part), shift - 1)", "part), shift - (shift != 77))"),
        (division, "udiv.constant", "k % 2 == 0", "k % 2 == 0 or k == 107"),
        (division, "sdiv.constant", "T.add(part, x) if is_long else part", "part"),
        (float_division, "fdiv.exact", "range(y.width // 32)", "range(y.width // 64 * 2)"),
        (float_division, "fdiv.exact", "range(y.width // 32)", "range(1)"),
        (folds, "udiv.long.fused", "(1 - 2.0**-22)", "(1 - 2.0**-24)"),
        (folds, "udiv.long.fused", "(1 - 2.0**-22)", "(1 - 2.0**-2)"),
        (expansions, "itofp.llvm", "umin(low(aligned), 1)", "0"),
        (expansions, "fptoi.llvm", "is_signed and x.width == 32", "False"),
        (expansions, "fdiv.switched", "fp._replace(flush_f32=False)", "fp"),
        (expansions, "fdiv.half.fused", "fp.add(nudge, quotient)", "fp.mul(top, inverse)"),
        (folds, "exponent.sign", "ones(c.width - 1) ^", "ones(c.width - 2) ^"),
        (folds, "udiv.integer", '"udiv", T.const(-1, 32)', '"udiv", T.const(1 << 31, 32)'),
        (folds, "canonical.nan", "T.fabs(c))),", "T.add(T.fabs(c), 1))),"),
        (float_division, "fdiv.exact", "if fp.flushes(x.width):", "if False:"),
        (float_division, "fdiv.fast", "range(y.width // 32)", "range(0)"),
        (float_division, "frem.exact", "range(y.width // 32)", "range(1)"),
        (float_division, "fsqrt.exact", "T.ite(too_large, below, estimate)", "estimate"),
        (float_division, "fsqrt.exact", "T.ite(too_small, above,", "T.ite(T.FALSE, above,"),
        (float_division, "fsqrt.exact", "steps: int = 2", "steps: int = 1"),
        (float_division, "fsqrt.exact", "fp.fma(root, error, root),", "root,"),
        (
            float_division,
            "fsqrt.exact",
            "fp.fma(half_inverse, error, half_inverse)",
            "half_inverse",
        ),
        (float_identities, "minmax.quieted", 'fp.op("fcanonicalize", y))\n\n\ndef', "y)\ndef"),
        (float_division, "fsqrt.exact", "(2.0**-64, 64)", "(0.0, 64)"),
        (float_functions, "fexp.reduced", "T.fneg(whole)), correction)", "T.fneg(whole)), 0)"),
    ],
)
def test_a_fault_in_a_lemma(module, name, old, new, monkeypatch):
    faulty = edited(module, old, new)
    if module is folds:
        monkeypatch.setattr(long_division, "folds", faulty)
    if module is division:
        monkeypatch.setattr(rewrites.division, "division", faulty)
    (lemma,) = (each for each in getattr(faulty, "STATED", faulty.LEMMAS) if each.name == name)
    assert outcome(partial(rewrites.prove_lemma, lemma)).status == "refuted"


@pytest.mark.parametrize(
    ("module", "table", "name", "old", "new"),
    [
        (scalar, "SCALAR_RULES", "add64", "s_addc_u32 d.1", "s_add_u32 d.1"),
        (scalar, "CONDITION_RULES", "not_slt", '"ge_i32"', '"gt_i32"'),
        (vector, "VECTOR_RULES", "mul_u24", "Fits(b, 24))", "Fits(b, 25))"),
        (vector, "VECTOR_RULES", "shl", '"v_lshlrev_b32 d, b, a"', '"v_lshlrev_b32 d, a, b"'),
        (
            vector,
            "VECTOR_RULES",
            "clz",
            "v_clz_i32_u32 t0, a; v_min_u32 d, 32, t0",
            "v_clz_i32_u32 d, a",
        ),
        (floats, "FLOAT_RULES", "fcmp_nlt32", "lg ge o u nge", "lg nlt o u nge"),
    ],
)
def test_a_fault_in_a_selection_rule(module, table, name, old, new):
    faulty = next(each for each in getattr(edited(module, old, new), table) if each.name == name)
    unit = {"SCALAR_RULES": Unit.SCALAR, "CONDITION_RULES": Unit.CONDITION}.get(table, Unit.VECTOR)
    result = outcome(partial(selection.prove_rule, faulty, unit), faulty)
    assert result.status == "refuted"
    assert "rules/" in result.place


def test_zero_minus_x_is_no_negation():
    a = T.var("a", 32)
    pattern = T.floating("fadd", T.const(0, 32), T.fneg(a))
    negation = Rule("negation", pattern, "v_xor_b32 d, 0x80000000, a")
    assert outcome(partial(selection.prove_rule, negation, Unit.VECTOR)).status == "refuted"


def test_junk_above_a_narrow_value_counts():
    (product,) = (each for each in narrow.arithmetic(Unit.VECTOR, 25) if each.name == "mul25")
    too_short = replace(product, code="v_mul_u32_u24 d, a, b")
    assert outcome(partial(selection.prove_rule, too_short, Unit.VECTOR)).status == "refuted"


@pytest.mark.parametrize(
    ("proof", "module", "attribute", "old", "new"),
    [
        ("banks/sources/v_fma_f32", bus, "bus_slots", "return slots -", "return 1 + slots -"),
        ("banks/sources/v_lshlrev_b64", bus, "_WIDE_SHIFTS", '"v_lshlrev_b64", ', ""),
        ("banks/sources/v_sub_nc_u32", builder, "_SWAPPED", '"v_subrev_nc_u32"', '"v_sub_nc_u32"'),
        ("select/modifiers/32", signs, "split_signs", "mask == sign - 1", "mask != sign"),
        ("known-bits/add", known_bits, "_sum", " & ~(smallest ^ largest)", ""),
        (
            "known-bits/umulh",
            known_bits,
            "_length",
            ".bit_length()\n\n\ndef _z",
            ".bit_length() - 1\ndef _z",
        ),
        ("fold/mul", T, "_with_constant", "value == 1 and", "value == 3 and"),
        ("fold/concat", T, "_adjacent", "low.width == high.value", "low.width <= high.value"),
    ],
)
def test_a_fault_in_a_function(proof, module, attribute, old, new, monkeypatch):
    found = runner.catalog()[proof]
    planted = getattr(edited(module, old, new), attribute)
    if isinstance(planted, types.FunctionType):
        planted = types.FunctionType(planted.__code__, vars(module))
    monkeypatch.setattr(module, attribute, planted)
    assert runner.attempt(found).status == "refuted"


def test_a_divergent_compare_in_scc(monkeypatch):
    select = next(each for each in scalar.SCALAR_RULES if each.name == "select")
    monkeypatch.setitem(index.TABLES, Unit.VECTOR, [select])
    assert runner.attempt(runner.catalog()["banks/units"]).status == "refuted"
