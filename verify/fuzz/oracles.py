"""Judges one program three ways: the proof, the simulator, and the host against the interpreter."""

import re
import subprocess
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.llvm.reader import read_module
from waveproof.specs.terms.evaluate import Lanes
from waveproof.verify.check.verdict import Status, Verdict
from waveproof.verify.child import Died, call_in_child
from waveproof.verify.fuzz import coverage, llvm
from waveproof.verify.fuzz.pairs.pair import PairLaunch
from waveproof.verify.fuzz.program import FuzzProgram
from waveproof.verify.interpret.interpreter import interpret

SECONDS = 60  # of CPU time for one program, after which it counts as a hang
_LEAST_STEPS, _STEPS_AN_OPERATION = 10_000, 40

# From the gravest down. `unsound` is wrong code that was proved, and `illegal` code that breaks a
# rule of the chip. `interpreter` is a difference from the host, and `generator` a program that is
# not free of undefined behaviour.
KINDS = (
    *("unsound", "mismatch", "illegal", "refuted", "crash", "hang"),
    *("refused", "interpreter", "generator", "unknown"),
)


class Product(Protocol):
    """Waveproof for one chip. It is sent to other processes, so it must pickle."""

    @property
    def mcpu(self) -> str: ...

    @property
    def triple(self) -> str: ...

    @property
    def wave_size(self) -> int: ...

    def compile(self, text: str) -> bytes: ...

    def check(self, binary: bytes) -> Verdict: ...

    def prove(self, text: str, binary: bytes) -> Verdict: ...

    def run(self, binary: bytes, program: FuzzProgram, args: Sequence[Any], steps: int) -> None: ...

    def launch(
        self, binary: bytes, items: int, args: Sequence[Any], variables: dict[str, Lanes]
    ) -> None: ...

    def launch_of(self, replay: Sequence[str]) -> PairLaunch | None: ...

    def nudged(self, binary: bytes, nudge: int) -> bytes: ...

    def check_races(self, text: str) -> Verdict: ...

    def run_for_races(self, binary: bytes, items: int, args: Sequence[Any]) -> Verdict: ...


class Job(NamedTuple):
    """`compiler` is `waveproof` or `llvm`, and then `llc` may name a program.

    Without `proves`, code that ran well is only checked for legality. `against_checker`
    asks for pairs of programs, which both compilers compile, and `races` for planted races.
    """

    product: Product
    compiler: str = "waveproof"
    llc: str = ""
    proves: bool = True
    against_checker: bool = False
    races: bool = False

    @property
    def is_r600(self) -> bool:
        return self.product.triple.startswith("r600")


class Defect(NamedTuple):
    kind: str
    message: str

    @property
    def cause(self) -> str:
        """The message without what changes from one program to the next."""
        if self.message.startswith(("work-item", "right code")):
            return self.kind
        line = re.sub(r"Cannot select: .*? = (\w+).*", r"Cannot select \1", self.message)
        plain = re.sub(r"`.*`|\(.*|0x[0-9a-f]+|\d+", "", line.partition("\n")[0])
        return f"{self.kind}: {' '.join(plain.split())[:90]}"


@dataclass
class Judgement:
    status: str = ""
    fault: Defect | None = None
    on_host: bool = False
    reached: set[str] = field(default_factory=set)


class Found(Exception):
    """Ends a judgement with the kind and the message of a fault."""


def _expected(job: Job, program: FuzzProgram) -> tuple[Lanes, int]:
    """The right output, and a number of machine steps that is plenty to compute it."""
    args = program.arguments()
    try:
        kernel = read_module(program.text, track_poison=True).kernels[0]
        kernel.mcpu = job.product.mcpu
        sizes = (program.items,), (program.group_size,)
        outcome = interpret(kernel, *sizes, args, wave_size=job.product.wave_size)
    except Error as error:
        raise Found("generator", str(error)) from None
    if (poison := outcome.poison[1]) is not None and poison.any():
        raise Found("generator", "the output holds poison")
    return args[1], _LEAST_STEPS + _STEPS_AN_OPERATION * outcome.work


def _check_on_host(program: FuzzProgram, expected: Lanes) -> bool:
    """Whether the host could run the program."""
    text = llvm.for_host(program)
    if not text:
        return False
    try:
        found = call_in_child(llvm.run_on_host, program, text, 0, seconds=SECONDS)
        if not (difference := program.difference(found, expected)):
            return True
        again = call_in_child(llvm.run_on_host, program, text, 2, seconds=SECONDS)
    except Died:
        return False  # The host lacks an instruction or a library function.
    if program.difference(found, again):
        return False  # LLVM's code generator for the host has faults too.
    raise Found("interpreter", difference)


def _compile(job: Job, program: FuzzProgram, judgement: Judgement) -> bytes:
    product = job.product
    try:
        if job.compiler == "llvm":
            features = "" if job.is_r600 else f"+wavefrontsize{product.wave_size}"
            request = program.text, product.triple, product.mcpu, features, job.llc
            return call_in_child(llvm.compile_for_gpu, *request, seconds=SECONDS)
        with coverage.watching() as judgement.reached:
            binary = product.compile(program.text)
    except Error as error:
        raise Found("refused", str(error)) from None
    except Died as death:
        raise Found("hang" if death.hung else "crash", f"LLVM: {death}") from None
    except subprocess.TimeoutExpired:
        raise Found("hang", "LLVM: llc did not finish") from None
    judgement.reached.update(coverage.in_object(binary, product.mcpu))
    return binary


def _misbehaviour(
    job: Job, program: FuzzProgram, binary: bytes, expected: Lanes, steps: int
) -> str:
    args = program.arguments()
    try:
        job.product.run(binary, program, args, steps)
    except Error as error:
        if isinstance(error, Unsupported) and job.compiler == "llvm":  # no evidence against it
            raise Found("unknown", f"unmodelled: {error}") from None
        return f"the simulator stopped: {error}"
    return program.difference(expected, args[1])


def reason(verdict: Verdict) -> str:
    reasons = (each for each in verdict.findings if each.status == verdict.status)
    return next((f"{finding.rule}: {finding.message}" for finding in reasons), "")


def _examine(job: Job, program: FuzzProgram, sought: str, judgement: Judgement) -> None:
    expected, steps = _expected(job, program)
    if sought in ("", "interpreter"):
        judgement.on_host = _check_on_host(program, expected)
    if sought in ("generator", "interpreter"):
        return
    binary = _compile(job, program, judgement)
    if sought == "refused":
        return
    wrong = "" if sought == "illegal" else _misbehaviour(job, program, binary, expected, steps)
    if wrong:
        if sought != "mismatch":
            judgement.status = job.product.prove(program.text, binary).status.value
        raise Found("unsound" if judgement.status == Status.PROVED else "mismatch", wrong)
    if sought in ("mismatch", "unsound"):
        return
    # A proof includes the check for legality, which then runs only to name the fault.
    verdict = (
        job.product.prove(program.text, binary) if job.proves and sought != "illegal" else None
    )
    judgement.status = verdict.status.value if verdict else ""
    if verdict is None or verdict.status == Status.REFUTED:
        legality = job.product.check(binary)
        if legality.status == Status.REFUTED:
            judgement.status = legality.status.value
            raise Found("illegal", reason(legality))
    if verdict and verdict.status in (Status.REFUTED, Status.UNKNOWN):
        raise Found(judgement.status, reason(verdict))


def _judge_here(
    job: Job, program: Any, sought: str, examine: Callable[..., None] = _examine
) -> Judgement:
    judgement = Judgement()
    try:
        examine(job, program, sought, judgement)
    except Found as found:
        judgement.fault = Defect(*found.args)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}:{frame.lineno}"
        judgement.fault = Defect(
            "crash", f"{type(error).__name__} in {frame.name} ({place}): {error}"
        )
    return judgement


def judge(
    job: Job, program: object, sought: str = "", examine: Callable[..., None] = _examine
) -> Judgement:
    """When only one kind of fault is `sought`, the checks that cannot show it are left out."""
    try:
        return call_in_child(_judge_here, job, program, sought, examine, seconds=SECONDS)
    except Died as death:
        return Judgement(fault=Defect("hang" if death.hung else "crash", str(death)))
