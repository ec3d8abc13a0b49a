"""What lemmas take for granted, in the words that a verdict shows."""

RCP = "the f32 reciprocal instruction is within 1 ULP"


def sampled(claim: str) -> tuple[str]:
    """An assumption that `prove` tests on samples, and does not prove."""
    return (f"{claim} (tested on samples, not proved)",)
