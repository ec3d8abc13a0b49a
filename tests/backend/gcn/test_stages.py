"""Selection, scheduling, allocation and spilling, each from text to text.

A file of `stages/` is named for its stage. Its first line gives the chip and what it shows. Then
come the input, a rule, and the output that is expected.
"""

from pathlib import Path

import pytest

from support.backend_kernels import crowded, tangled
from waveproof.backend.driving import Options
from waveproof.backend.gcn.allocate.allocator import allocate
from waveproof.backend.gcn.amdhsa import compile_module
from waveproof.backend.gcn.mir.parser import parse
from waveproof.backend.gcn.mir.printer import show
from waveproof.backend.gcn.mir.validator import validate
from waveproof.backend.gcn.schedule.scheduler import schedule
from waveproof.specs.errors import Error
from waveproof.specs.gcn.isa.chips import CHIPS, Target
from waveproof.specs.llvm.reader import read_module

CASES = sorted((Path(__file__).parent / "stages").glob("*.txt"))
RULE = "; ---- expected ----\n"


def target_of(mcpu):
    return Target(CHIPS[mcpu], CHIPS[mcpu].wave_size)


def stages(ir, target):
    texts = {}
    options = Options(after=lambda stage, text: texts.update({stage: text()}))
    compile_module(read_module(ir), [target], options)
    return texts


def run(stage, text):
    target = target_of(text.removeprefix("; ").partition(":")[0])
    if stage == "select":
        return stages(text, target)["select"]
    function, _ = parse(text, target)
    validate(function)
    scheduler = schedule(function)
    registers = None if stage == "schedule" else allocate(function, scheduler).registers
    validate(function, registers)
    return show(function, registers)


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_a_stage_gives_the_expected_text(path):
    given, expected = path.read_text().split(RULE)
    assert run(path.stem.partition("_")[0], given) == expected


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1100"])
@pytest.mark.parametrize("ir", [tangled(2), crowded(130, "%in")], ids=["tangled", "crowded"])
def test_text_is_read_back_whole(ir, mcpu):
    """Nothing that a later stage needs is lost: from the text, it makes the same code."""
    target = target_of(mcpu)
    texts = stages(ir, target)
    for stage in ("select", "schedule", "allocate"):
        function, registers = parse(texts[stage], target)
        validate(function, registers)
        assert show(function, registers) == texts[stage]
    function, _ = parse(texts["select"], target)
    scheduler = schedule(function)
    assert show(function) == texts["schedule"]
    assert show(function, allocate(function, scheduler).registers) == texts["allocate"]


def test_the_stages_have_their_names_in_order():
    assert list(stages(tangled(0), target_of("gfx900"))) == [
        *("rewrite", "banks", "select", "schedule", "allocate", "physical"),
        *("dual-issue", "waits", "hazards", "hints", "emit"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s_endpgm", "line 1: expected `function`, `tuple` or `block`"),
        ("block a\nblock a", "line 2: there is already a block a"),
        ("block a target:b", "line 1: nothing is called 'b'"),
        ("block a\nbundle 0 after:1", "line 2: nothing is called '1'"),
        ("block a colour:red", "line 1: 'colour' means nothing here"),
        ("block a\n%v1 = copy %x2", "line 2: '%x2' is not an operand"),
        ("block a\n%v[3:1] = copy 0x0", "line 2: there is no register"),
        ("block a\n%v1@0 = copy %v1@2", "line 2: %v1@2 has another register"),
        ("block a\n%v1 =", "line 2: "),
    ],
)
def test_bad_text_is_refused_with_its_line(text, message):
    with pytest.raises(Error, match=message):
        parse(text, target_of("gfx1100"))
