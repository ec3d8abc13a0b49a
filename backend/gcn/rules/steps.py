"""A rule's code, looked up once for each target."""

from functools import cache
from typing import NamedTuple

from waveproof.backend.gcn.rules.rule import Rule
from waveproof.specs.gcn.encoding.operands import Slot
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Constant


class StepOperand(NamedTuple):
    """`word` is -1 for a whole value. `sign_bit` is its bit in `neg` and `abs`, if it has one."""

    name: str
    word: int
    slot: Slot
    constant: tuple[Constant, ...]
    sign_bit: int


class Step(NamedTuple):
    """`scc` and `vcc` have no operands, but a `condition`."""

    mnemonic: str
    results: tuple[StepOperand, ...] = ()
    sources: tuple[StepOperand, ...] = ()
    condition: str = ""
    modifiers: tuple[tuple[str, int], ...] = ()
    form: str = ""


def _operand(text: str, slot: Slot, sign_bit: int) -> StepOperand:
    name, _, word = text.partition(".")
    constant: tuple[Constant, ...] = ()
    if name[0] in "-0123456789":
        constant = tuple(Constant(int(text, 0) >> 32 * at & 0xFFFFFFFF) for at in range(slot.size))
    has_signs = slot.is_float and not slot.packed
    return StepOperand(name, int(word or -1), slot, constant, sign_bit if has_signs else 0)


@cache
def steps_on(rule: Rule, target: Target) -> tuple[Step, ...]:
    steps = []
    for step in rule.steps:
        mnemonic, texts, modifiers = step
        if mnemonic in ("scc", "vcc"):
            steps.append(Step(mnemonic, condition=texts[0]))
            continue
        name = mnemonic.format(mask=target.wave_size)
        opcode = opcodes.lookup(name, target)
        assert opcode is not None
        written, signs = opcode.destinations, opcode.modifiers.get("neg", 0)
        operands = tuple(
            _operand(text, slot, signs & (1 << at >> written))
            for at, (text, slot) in enumerate(zip(texts, opcode.operands, strict=True))
        )
        settings = tuple(modifiers.items())
        steps.append(Step(name, operands[:written], operands[written:], "", settings, step.form))
    return tuple(steps)
