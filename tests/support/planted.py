"""Compilers with a planted fault. As a script, it shows how soon a campaign finds each."""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from waveproof._fuzzing import Waveproof
from waveproof.backend.gcn.allocate import allocator
from waveproof.backend.gcn.banks import bus
from waveproof.backend.gcn.divergence import masks, uniformity
from waveproof.backend.gcn.late import hazards, waits
from waveproof.backend.gcn.select import selector
from waveproof.backend.r600.schedule import ports
from waveproof.verify.fuzz.campaign import Campaign
from waveproof.verify.fuzz.folder import Folder, State
from waveproof.verify.fuzz.oracles import Job


def _ignore_range(match, rule, term, known, may_cover):
    credulous = mock.Mock(fits=lambda *_: True) if rule.name == "mul_u24" else known
    return match(rule, term, credulous, may_cover)


def _swap_operands(match, rule, term, *rest):
    bindings = match(rule, term, *rest)
    if bindings and rule.name == "sub64":
        return dict(zip(bindings, reversed(bindings.values()), strict=True))
    return bindings


def _forget_parked_lanes(park, *args):
    return park(*args)[:1]


def _keep_stale_masks(start_masks, lowering):
    start_masks(lowering)
    lowering.cleared.clear()


def _overlap_one_register(is_free, web, first, *rest):
    return is_free(web, first, *rest) or (web.file == "v" and first == 9 and len(web.lanes) == 1)


def _wait_one_short(require, inserter, use, touched, pending, counts):
    require(inserter, use, touched, pending, counts)
    if counts.get("vmcnt"):
        counts["vmcnt"] += 1


# The chip, what is replaced, and its replacement, which first takes the original.
FAULTS = {
    "selection: 24-bit multiply of any operands": ("gfx1100", selector, "match", _ignore_range),
    "selection: 64-bit subtraction swapped": ("gfx1100", selector, "match", _swap_operands),
    "banks: a wider constant bus": ("gfx900", bus, "bus_slots", lambda f, *a: f(*a) + 1),
    "banks: population counts are scalar": (
        *("gfx1100", uniformity, "sharing_of"),
        lambda f, term, *a: uniformity.Sharing.SCALAR if term.op == "popcount" else f(term, *a),
    ),
    "masks: parked lanes are lost": ("gfx1030", masks.MaskLowering, "_park", _forget_parked_lanes),
    "masks: not cleared in loops": (
        *("gfx1100", masks.MaskLowering, "_start_masks"),
        _keep_stale_masks,
    ),
    "allocation: v9 is always free": ("gfx1100", allocator, "_is_free", _overlap_one_register),
    "waits: one load short": ("gfx1030", waits._Inserter, "_require", _wait_one_short),
    "waits: hazards are ignored": ("gfx1100", hazards, "fix_hazards", lambda *_: None),
    "bundling: read ports never clash": ("cypress", ports, "claim_port", lambda *_: True),
}


@dataclass
class Faulty(Waveproof):
    validates: bool = False  # the faults are there for the checkers to find
    fault: str = ""

    def compile(self, text):
        _, owner, name, replacement = FAULTS[self.fault]
        original = getattr(owner, name)
        with mock.patch.object(owner, name, lambda *args: replacement(original, *args)):
            return super().compile(text)


def job_for(fault):
    product = Waveproof.of(FAULTS[fault][0], "")
    return Job(Faulty(product.mcpu, product.triple, product.wave_size, fault=fault))


class _Found(Exception):
    pass


def hunt(fault, path, seed, programs):
    """The first finding after shrinking, or None, and the seconds until it was found."""
    job = job_for(fault)
    state = State({"mcpu": job.product.mcpu, "seed": seed})
    start, found_after = time.monotonic(), []

    def progress(state):
        if state.findings and not found_after:
            found_after.append(time.monotonic() - start)
        elif found_after and state.programs > state.findings[0].program + 1:
            raise _Found

    with ThreadPoolExecutor(1) as executor, suppress(_Found):
        Campaign(job, state, Folder(path), executor, 1, False).run(600, programs, progress)
    return (state.findings[0], found_after[0]) if state.findings else (None, state.seconds)


if __name__ == "__main__":
    import planted  # Other processes must find the class under this name.

    for name in (name for name in FAULTS if all(word in name for word in sys.argv[1:])):
        with tempfile.TemporaryDirectory() as folder:
            finding, seconds = planted.hunt(name, Path(folder), 1, 1000)
        if finding is None:
            print(f"{name}: not found in {seconds:.0f} s", flush=True)
        else:
            size = f"program {finding.program}, {finding.instructions} instructions"
            print(f"{name}: {finding.kind} after {seconds:.0f} s, {size}", flush=True)
