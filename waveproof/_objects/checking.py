"""The legality check of one object, as the API and the command line ask for it."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase

from waveproof._family import CompileRequest, Loaded
from waveproof._targets import family_of_binary
from waveproof.specs.errors import Error
from waveproof.specs.objects.source_lines import SourceLines
from waveproof.verify.check.verdict import Finding, Verdict, ruled


@dataclass(frozen=True)
class CheckRequest:
    """`kernels` are globs, and with none every kernel is meant."""

    mcpu: str | None = None
    mattr: str = ""
    strict: bool = False
    allow: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for rule in self.allow:
            _require_rule(rule)


def _require_rule(rule: str) -> None:
    from waveproof.verify.check.legality.rules import ENDS_THE_CHECK, rule_names
    from waveproof.verify.check.r600.legality import RULES

    names = {*rule_names(), *RULES}
    if rule in ENDS_THE_CHECK:
        raise Error(f"the rule {rule} cannot be allowed, since the check cannot go on past it")
    if rule not in names:
        nearest = "".join(f"; did you mean {n}?" for n in get_close_matches(str(rule), names, 1))
        raise Error(f"there is no rule '{rule}' to allow{nearest}")


def matching(names: Iterable[str], globs: tuple[str, ...]) -> list[str]:
    return [n for n in names if not globs or any(n == g or fnmatchcase(n, g) for g in globs)]


class _WrittenPlaces(dict[int, str]):
    """A message gives the line in place of the address."""

    def location(self, finding: Finding) -> str:
        return self.get(finding.address or 0, "")


class _DebugPlaces:
    """A message gives the address, and the line beside it."""

    def __init__(self, binary: bytes) -> None:
        self._lines = SourceLines(binary)

    def get(self, address: int, /) -> str | None:
        line = self._lines.at(address)
        return line and f"{address:#x} ({posixpath.basename(line.path)}:{line.number})"

    def location(self, finding: Finding) -> str:
        """Debug information is slow to read, and a mere note is not worth that."""
        return "" if finding.is_note else str(self._lines.at(finding.address or 0) or "")


def check_object(
    binary: bytes,
    request: CheckRequest,
    lines: Callable[[Loaded], Mapping[int, str]] | None = None,
    tell: Callable[[str], None] = lambda kernel: None,
) -> Verdict:
    """`lines` gives FILE:LINE by address, for an object that was just assembled.

    The verdict has no kernel if the object has none that is asked for.
    """
    loaded = family_of_binary(binary).load(binary, request.mcpu)
    assumed = loaded.assume_features(CompileRequest(request.mcpu or "", mattr=request.mattr).mattr)
    places = _WrittenPlaces(lines(loaded)) if lines else _DebugPlaces(binary)
    kernels = {}
    for name in matching(loaded.kernels, request.kernels):
        tell(name)
        verdict = loaded.legality(name, places)
        findings = (
            each if each.address is None else replace(each, location=places.location(each))
            for each in verdict.findings
        )
        located = replace(
            verdict, findings=tuple(findings), assumptions=verdict.assumptions + assumed
        )
        kernels[name] = ruled(located, request.strict, request.allow)
    return Verdict(kernels)
