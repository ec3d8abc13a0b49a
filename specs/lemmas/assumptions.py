"""What lemmas take for granted, in the words that a verdict shows."""

RCP = "the f32 reciprocal instruction is within 1 ULP"
LOW_ESTIMATE = (
    "LLVM's estimate of 2**32 / y is never too large, as holds of a correctly rounded reciprocal"
)
_SAMPLED = " (tested on samples, not proved)"


def sampled(claim: str) -> tuple[str]:
    """An assumption that `prove` tests on samples, and does not prove."""
    return (claim + _SAMPLED,)


def is_sampled(assumptions: tuple[str, ...]) -> bool:
    return any(assumption.endswith(_SAMPLED) for assumption in assumptions)
