"""What a selection rule is.

A pattern is a term over variables. One whose name starts with `k` matches only a constant. A
commutative operation matches either way round, and a float operation in either flush mode.

`code` is a list of instructions, separated by semicolons. An operand is `d` (the result), a
variable, a name from `where`, a temporary `t0`, `t1`, an integer, or `_` for a result that nobody
reads. `x.0` and `x.1` are the words of `x`. The step `scc c` puts truth value `c` in SCC, and
`vcc c` puts it in vcc. `{mask}` in a mnemonic is the wave size. Modifiers follow the operands, as
`name:value`. An `extract` of a word also matches that field of any word of a longer value.

A value of 2 to 31 bits has junk above it, in operands and in the result. A truth value is a lane
mask. In a scalar or condition rule that mask is all ones or zero.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from waveproof.specs.gcn.isa.features import NO_FEATURE, Feature
from waveproof.specs.terms.core import Term


class Unit(Enum):
    SCALAR = "scalar"  # operands and result are in SGPRs
    CONDITION = "condition"  # operands are in SGPRs, and the result is left in SCC
    VECTOR = "vector"  # operands are anywhere; the result is in VGPRs, or is a lane mask

    __hash__ = object.__hash__  # that of `Enum` is written in Python


class Fits(NamedTuple):
    """The variable is known to be the extension of its low `bits` bits."""

    variable: Term
    bits: int
    is_signed: bool = False


class RuleStep(NamedTuple):
    mnemonic: str
    operands: tuple[str, ...]
    modifiers: Mapping[str, int]

    @property
    def form(self) -> str:
        return "sdwa" if "dst_sel" in self.modifiers else ""


def _step(text: str) -> RuleStep:
    mnemonic, *rest = text.replace(",", " ").split()
    settings = (each.split(":") for each in rest if ":" in each)
    operands = tuple(each for each in rest if ":" not in each)
    return RuleStep(mnemonic, operands, {name: int(value) for name, value in settings})


@dataclass(frozen=True, eq=False)
class Rule:
    """A pattern and its code. `guard` and the terms of `where` are over the pattern's constants.

    A rule applies on the chips that have all its instructions and all that it `needs`, and none of
    `unless`. It covers inner nodes that have other users only if `shares` is set. Earlier rules are
    tried first, and none relies on that.
    """

    name: str
    pattern: Term
    code: str
    guard: Term | None = None
    fits: tuple[Fits, ...] = ()
    where: Mapping[str, Term] = field(default_factory=dict)
    shares: bool = False
    keeps_subnormals: bool = False  # it is only for kernels that flush no `float`
    needs: Feature = NO_FEATURE
    unless: Feature = NO_FEATURE

    @cached_property
    def inner_operations(self) -> frozenset[str]:
        """What a term must have among the operations of its operands."""
        return frozenset(arg.op for arg in self.pattern.args) - {"var"}

    @cached_property
    def steps(self) -> tuple[RuleStep, ...]:
        return tuple(map(_step, self.code.split(";")))
