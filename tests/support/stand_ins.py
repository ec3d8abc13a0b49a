"""Faulty parts that run in a worker, which can import these but no module of tests."""

import os
import signal
from dataclasses import dataclass

from waveproof import _driver
from waveproof._fuzzing import Waveproof
from waveproof.verify.check.verdict import KernelVerdict, Status, Verdict


@dataclass
class BlindToRaces(Waveproof):
    def check_races(self, text):
        return Verdict({"k": KernelVerdict(Status.PROVED)})


def verdict_or_death(name, *options):
    if name == "a":
        os.kill(os.getpid(), signal.SIGKILL)
    return _driver._outcome_in_worker(name, *options)
