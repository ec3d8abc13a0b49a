"""Values that a lemma or an instruction's meaning must give."""

import numpy as np
import pytest

from support import by_hand
from waveproof.specs.gcn.isa.chips import CHIPS, Target
from waveproof.specs.lemmas.catalog import LEMMAS
from waveproof.specs.lemmas.floats import Floats
from waveproof.specs.terms import build as T
from waveproof.specs.terms.evaluate import Program, evaluate
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.verify.proofs.lemmas.estimates import erring


@pytest.mark.parametrize(
    ("width", "dividend", "divisor", "quotient"),
    [
        (64, 0x036994D6CC648250, 0x3FCB8E0000000000, 256060142571322547),
        (32, 0x0C3BAB73, 0x3FDD7021, 0x0BD8F610),
    ],
)
def test_a_division_keeps_a_tiny_residual(width, dividend, divisor, quotient):
    x, y, fp = T.var("x", width), T.var("y", width), Floats(flush_f16_f64=True)
    steps = LEMMAS["fdiv.exact" + fp.suffix].apply(fp.op("fdiv", x, y), KnownBits())
    assert evaluate(steps, {x: dividend, y: divisor}) == quotient


@pytest.mark.parametrize(
    ("op", "operand", "smallest", "largest"),
    [
        ("rcp", np.float32(3), 0x3EAAAAAA, 0x3EAAAAAB),
        ("sqrt", np.float32(9), 0x403FFFFF, 0x40400001),
        ("rsq", np.float32(0), 0x7F800000, 0x7F800000),
        ("sqrt", np.float64(9), 0x4007FFFFE0000000, 0x4008000020000000),
    ],
)
def test_how_far_an_estimate_errs(op, operand, smallest, largest):
    x = T.var("x", 8 * operand.itemsize)
    values = {x: int(operand.view(f"u{operand.itemsize}"))}
    found = [Program([T.floating(op, x)], erring(way))(values)[0][0] for way in (-1, 1)]
    assert found == [smallest, largest]


@pytest.mark.parametrize(
    ("chip", "relation", "is_proved"),
    [
        ("gfx1030", "sgt", True),
        ("gfx1030", "sge", False),
        ("gfx1100", "sgt", False),
        ("gfx1100", "sge", False),
    ],
)
def test_a_proof_relies_on_scc_of_a_maximum_only_where_the_sources_agree(chip, relation, is_proved):
    body = f"""
        %a = ptrtoint global %in to i32
        %b = ptrtoint global %out to i32
        %c = icmp {relation} i32 %a, %b
        %v = select i1 %c, i32 1, i32 2
        store i32 %v, global %dst
        ret void"""
    listing = """
        s_max_i32 s8, s4, s6
        s_cselect_b32 s8, 1, 2
        v_mov_b32 v2, s8
        {store} v1, v2, s[6:7] @0
        s_endpgm""".format(store="global_store_b32" if chip == "gfx1100" else "global_store_dword")
    outcome = by_hand.outcome(*by_hand.build(body, listing, Target(CHIPS[chip], 32)))
    assert (outcome == "proved") == is_proved, outcome
