"""Findings as SARIF 2.1.0, which code-scanning services show beside the source."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import waveproof
from waveproof._objects.batch import REFUSED, SKIPPED, Outcome
from waveproof.verify.check.verdict import Finding, Standing, Status


def sarif_text(outcomes: Sequence[Outcome]) -> str:
    found = [(each, f) for each in outcomes if each.verdict for f in each.verdict.findings]
    rules = sorted({finding.rule for _, finding in found})
    driver = {"name": "waveproof", "version": waveproof.__version__}
    run = {
        "tool": {"driver": driver | {"rules": [{"id": rule} for rule in rules]}},
        "invocations": [
            {
                "executionSuccessful": all(each.status != REFUSED for each in outcomes),
                "toolExecutionNotifications": list(_notifications(outcomes)),
            }
        ],
        "results": [_result(*each) for each in found],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"


def _notifications(outcomes: Sequence[Outcome]) -> Iterator[dict[str, Any]]:
    for each in outcomes:
        if each.verdict is None:
            level = {REFUSED: "error", SKIPPED: "note"}.get(each.status, "warning")
            yield {"level": level, "message": {"text": f"{each.name}: {each.reason}"}}


def _uri(path: str) -> str:
    """Relative where it can be, since that is how a service finds the file in a repository."""
    file = Path(path)
    if file.is_absolute() and file.is_relative_to(Path.cwd()):
        file = file.relative_to(Path.cwd())
    return file.as_uri() if file.is_absolute() else quote(os.fsencode(file))


def _result(outcome: Outcome, finding: Finding) -> dict[str, Any]:
    path, _, line = finding.location.rpartition(":")
    place: dict[str, Any] = {"artifactLocation": {"uri": _uri(path or outcome.path)}}
    if path:
        place["region"] = {"startLine": int(line)}
    if finding.address is not None:
        place["address"] = {"absoluteAddress": finding.address}
    level = "note" if finding.is_note else "warning"
    result: dict[str, Any] = {
        "ruleId": finding.rule,
        "level": "error" if finding.status == Status.REFUTED else level,
        "message": {"text": finding.message},
        "locations": [
            {
                "physicalLocation": place,
                "logicalLocations": [{"name": finding.kernel, "kind": "function"}],
            }
        ],
        "properties": {
            "object": outcome.name,
            "mcpu": outcome.mcpu,
            "standing": finding.standing,
            "source": finding.source,
        },
    }
    if finding.standing == Standing.ALLOWED:
        result["suppressions"] = [{"kind": "external"}]
    return result
