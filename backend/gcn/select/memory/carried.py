"""Loads whose one instruction carries out their user too: transposed reads, and loads into LDS."""

from typing import NamedTuple

from waveproof.backend.passes.aliasing import is_plain
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.ir import inputs
from waveproof.specs.ir.lanes import WIDE_ROW_MASK
from waveproof.specs.ir.program import Kernel, Load, Space, Statement, Store, Transposition
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term


class Carrier(NamedTuple):
    """For a load into LDS, `row` is what m0 must hold."""

    load: Load
    row: Term | None = None


def _row_of(store: Store) -> Term | None:
    """None if the IR adds an offset, which the instruction would add to both addresses."""
    row = T.substitute(store.address, {inputs.LANE_ID: T.const(0, inputs.LANE_ID.width)})
    if row.op == "and" and row.args[1] is T.const(WIDE_ROW_MASK, 32):
        return row.args[0]
    return None


def carriers_of(kernel: Kernel, target: Target) -> dict[Statement, Carrier]:
    """By the user. An asynchronous load that has none is a plain load and a plain store."""
    found: dict[Statement, Carrier] = {}
    for block in kernel.blocks:
        loads = {s.result: s for s in block.statements if isinstance(s, Load) and is_plain(s)}
        for user in block.statements:
            if isinstance(user, Transposition):
                if load := loads.get(user.args[0].args[0] if user.args[0].args else T.FALSE):
                    found[user] = Carrier(load)
            elif isinstance(user, Store) and user.is_async and target.has(Feature.WIDE_LDS_LOADS):
                load, row = loads.get(user.value), _row_of(user)
                if load and row and load.space in (Space.GLOBAL, Space.BUFFER):
                    found[user] = Carrier(load, row)
    return found
