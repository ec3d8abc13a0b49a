import pytest

from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa.chips import CHIPS, Target
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Block, Kernel
from waveproof.specs.terms import build as T

KERNEL = Kernel("k", [Block("entry")], explicit_size=10, hidden_offset=16)


def launch(chip, roots, wave_size=None, uses_scratch=False):
    target = Target(CHIPS[chip], wave_size or CHIPS[chip].wave_size)
    descriptor = hsa.describe_kernel(KERNEL, target, roots, uses_scratch=uses_scratch)
    holds = hsa.entry_registers(descriptor, target)
    return descriptor, {f"{kind}{number}": term for (kind, number), term in holds}


@pytest.mark.parametrize(
    ("chip", "wave_size", "first"), [("gfx1100", 32, 13), ("gfx1100", 64, 2), ("gfx1101", 32, 2)]
)
def test_group_ids_follow_the_user_sgprs(chip, wave_size, first):
    descriptor, held = launch(chip, [*inputs.GROUP_ID, inputs.KERNARG_POINTER], wave_size)
    assert [held[f"s{first + axis}"] for axis in range(3)] == list(inputs.GROUP_ID)
    assert descriptor["next_free_sgpr"] == first + 3


def test_item_ids():
    x, y, _ = inputs.ITEM_ID
    assert launch("gfx1100", [y])[1]["v0"] is T.zext(T.concat(x, y), 32)
    assert launch("gfx900", [y])[1]["v1"] is T.zext(y, 32)
    assert "v1" not in launch("gfx900", [x])[1]


@pytest.mark.parametrize(("offset", "size"), [(0, 10), (8, 12), (16, 272)])
def test_the_argument_segment_covers_what_is_read(offset, size):
    descriptor, held = launch("gfx900", [inputs.segment_word("kernarg", offset)])
    assert descriptor["kernarg_size"] == size
    assert held["s0"] is T.extract(inputs.KERNARG_POINTER, 0, 32)


def test_scratch_set_up():
    _, held = launch("gfx1030", [], uses_scratch=True)
    assert T.concat(held["s0"], held["s1"]) is hsa.SCRATCH_BASE
    assert held["s3"] is hsa.SCRATCH_WAVE_OFFSET
    descriptor, held = launch("gfx1100", [], uses_scratch=True)
    assert descriptor["enable_private_segment"] and set(held) == {"s15", "v0"}
