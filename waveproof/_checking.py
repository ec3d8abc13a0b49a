"""The legality check of one object, as the API and the command line ask for it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from waveproof._targets import family_of_binary
from waveproof.specs.errors import Error
from waveproof.verify.check.verdict import Verdict, ruled


@dataclass(frozen=True)
class Policy:
    strict: bool = False
    allow: frozenset[str] = frozenset()

    @staticmethod
    def of(strict: bool, allow: Iterable[str]) -> Policy:
        return Policy(strict, frozenset(allow))


def check_object(binary: bytes, mcpu: str | None, policy: Policy) -> Verdict:
    loaded = family_of_binary(binary).load(binary, mcpu)
    if not loaded.kernels:
        raise Error("the object holds no code")
    return Verdict(
        {n: ruled(loaded.legality(n), policy.strict, policy.allow) for n in loaded.kernels}
    )
