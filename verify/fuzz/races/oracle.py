"""Holds `races` and `run --races` against what the generator knows."""

import numpy as np

from waveproof.specs.errors import Error
from waveproof.verify.check.verdict import Status
from waveproof.verify.fuzz.oracles import Found, Job, Judgement, reason
from waveproof.verify.fuzz.races.program import INPUTS, RacyProgram


def examine(job: Job, program: RacyProgram, sought: str, judgement: Judgement) -> None:
    product = job.product
    try:
        verdict, binary = product.check_races(program.text), product.compile(program.text)
    except Error as error:
        raise Found("refused", str(error)) from None
    judgement.status = verdict.status.value
    if verdict.status == Status.PROVED and program.racy:
        raise Found("unsound", f"work-items race on input {program.racy[0]}, yet it is proved")
    if verdict.status == Status.REFUTED and not program.racy:
        raise Found("refuted", f"right code is refuted: {reason(verdict)}")
    for input in INPUTS:
        args = [np.zeros(program.items, np.uint64), np.uint32(input)]
        seen = product.run_for_races(binary, program.items, args)
        if seen.status == Status.REFUTED and input not in program.racy:
            raise Found("refuted", f"right code is refuted on input {input}: {reason(seen)}")
        if seen.status != Status.REFUTED and input in program.racy:
            raise Found("mismatch", f"work-items race on input {input}, and the run finds nothing")
    if verdict.status == Status.UNKNOWN:
        raise Found("unknown", reason(verdict))
