"""Each row of the table of intrinsics names something that the reader or the compiler can do."""

from waveproof.backend.gcn.select.intrinsics import _CODE
from waveproof.specs.ir.intrinsics import INTRINSICS
from waveproof.specs.llvm.lower.calls import _SPECIAL
from waveproof.specs.llvm.lower.lanes.collectives import _EXCHANGES, _MOVES, _READERS


def meanings(form):
    rows = (row for name, row in INTRINSICS.items() if name != "r600.recipsqrt.clamped")
    return {row.meaning for row in rows if row.form == form}


def test_rows_and_code_agree():
    assert meanings("special") == _SPECIAL.keys()
    assert meanings("statement") == _CODE.keys() - meanings("lanes")
    moves = {INTRINSICS[name].meaning for name in _MOVES}
    assert meanings("lanes") == {*_READERS, *_EXCHANGES, *moves}
