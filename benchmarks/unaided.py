"""How much of llc's code for some IR files is proved with no witness. One kernel a file."""

import argparse
import multiprocessing
import random
import resource
import signal
import subprocess
import time
from collections import Counter
from multiprocessing.connection import Connection
from pathlib import Path

import waveproof

# On some R600 kernels llc never ends, and takes all the memory that it can get.
LLC_LIMITS = {resource.RLIMIT_AS: 2 << 30, resource.RLIMIT_CPU: 60, resource.RLIMIT_CORE: 0}


def limit_llc() -> None:
    for kind, limit in LLC_LIMITS.items():
        resource.setrlimit(kind, (limit, limit))


def judge(path: Path, binary: bytes, seconds: float, answer: Connection) -> None:
    signal.setitimer(signal.ITIMER_PROF, seconds)  # which ends the process
    try:
        verdict = waveproof.validate(path, binary)
        causes = (f"{f.rule}: {f.message}" for f in verdict.findings if f.status == verdict.status)
        outcome = str(verdict.status), next(causes, "")
    except waveproof.Error as error:
        outcome = "refused", str(error)
    answer.send((*outcome, time.process_time()))


def measure(path: Path, options: argparse.Namespace) -> tuple[str, str, float]:
    command = [options.llc, f"-O{options.O}", f"-mcpu={options.mcpu}", "-filetype=obj", "-o", "-"]
    built = subprocess.run([*command, path], capture_output=True, check=False, preexec_fn=limit_llc)
    if built.returncode:
        return "llc fails", "", 0
    receiver, sender = multiprocessing.Pipe(duplex=False)
    arguments = (path, built.stdout, options.seconds, sender)
    child = multiprocessing.get_context("fork").Process(target=judge, args=arguments)
    child.start()
    if receiver in multiprocessing.connection.wait([receiver, child.sentinel]) or receiver.poll():
        outcome: tuple[str, str, float] = receiver.recv()
        child.join()
        return outcome
    child.join()
    return "out of time" if child.exitcode == -signal.SIGPROF else "crashed", "", options.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--mcpu", required=True)
    parser.add_argument("--llc", default="llc-22")
    parser.add_argument("-O", default="2", choices="0123")
    parser.add_argument("--sample", type=int, help="take so many files, at random with seed 0")
    parser.add_argument("--seconds", type=float, default=20, help="CPU time for one kernel")
    options = parser.parse_args()
    files = sorted(options.files)
    files = sorted(random.Random(0).sample(files, min(options.sample or len(files), len(files))))
    for module in ("search.gcn", "search.r600", "refute.counterexamples"):  # not in every child
        __import__(f"waveproof.verify.{module}")
    __import__("waveproof.specs.llvm.reader")
    tally: Counter[str] = Counter()
    for path in files:
        status, cause, seconds = measure(path, options)
        tally[status] += 1
        print(f"{status}\t{seconds:.1f}\t{path.parent.name}/{path.stem}\t{cause[:200]}", flush=True)
    print(", ".join(f"{count} {status}" for status, count in tally.most_common()))


if __name__ == "__main__":
    main()
