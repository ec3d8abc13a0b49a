"""A rewrite rule: an identity, and when the compiler uses it."""

from collections.abc import Callable
from typing import NamedTuple

from waveproof.specs.ir.program import Kernel
from waveproof.specs.lemmas.catalog import LEMMAS
from waveproof.specs.lemmas.lemma import Identity
from waveproof.specs.terms.core import Term

GCN_FEATURES = frozenset({"int64", "f64", "halves"})


def float_features(kernel: Kernel) -> frozenset[str]:
    """The features that state a kernel's float mode."""
    return frozenset(name for name in ("flush_f32", "flush_f16_f64") if getattr(kernel, name))


class Rule(NamedTuple):
    """A rewrite. `pays` says whether the rule is worth using, and has no part in its proof.

    It takes what a guard takes, and `uses` (see `survey.Uses`). The rule is for targets that have
    the feature `needs`, and lack the feature `unless`.
    """

    identity: Identity
    pays: Callable[..., bool] | None = None
    needs: str = ""
    unless: str = ""


def rule(
    name: str,
    pattern: str,
    result: Callable[..., Term | None],
    guard: Callable[..., bool] | None = None,
    *,
    pays: Callable[..., bool] | None = None,
    needs: str = "",
    unless: str = "",
) -> Rule:
    """A rule whose every use the checker proves afresh."""
    return Rule(Identity(name, pattern, result, guard), pays, needs, unless)


def lemma(
    name: str, *, pays: Callable[..., bool] | None = None, needs: str = "", unless: str = ""
) -> Rule:
    """A rule that the checker knows by name."""
    return Rule(LEMMAS[name], pays, needs, unless)
