"""Calls functions in another process, so that a crash or a hang there is only a result here."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import IO, Any, TypeVar

Result = TypeVar("Result")

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_CALLS_A_PROCESS = 500  # LLVM leaks a little on each


class Died(Exception):
    """The child ended during a call. `hung` says that it ran out of time."""

    def __init__(self, message: str, hung: bool = False) -> None:
        super().__init__(message)
        self.hung = hung


def serve() -> None:
    """Answer calls until standard input ends."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    calls = os.fdopen(0, "rb")
    while calls.peek(1):
        function, args, seconds = pickle.load(calls)
        # This timer counts CPU time, so a busy machine makes no hang. Its signal ends the process.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            answer = pickle.dumps((function(*args), None))
        except Exception as error:
            answer = pickle.dumps((None, error))
        signal.setitimer(signal.ITIMER_PROF, 0)
        try:
            answers.write(answer)
            answers.flush()
        except BrokenPipeError:
            os._exit(0)


def _stop(process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
    process.kill()
    process.communicate()
    log.close()


class _Child:
    def __init__(self) -> None:
        self.calls = 0
        self.log = tempfile.TemporaryFile()  # noqa: SIM115  (closed by `stop`)
        # In a process group of its own, it does not get the terminal's Ctrl-C.
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-c", _START, *filter(None, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            process_group=0,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        )
        self.stop = weakref.finalize(self, _stop, self.process, self.log)

    def call(self, request: tuple[Any, ...]) -> tuple[Any, Exception | None]:
        assert self.process.stdin and self.process.stdout
        self.calls += 1
        self.log.seek(0)
        self.log.truncate()
        try:
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            answer: tuple[Any, Exception | None] = pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            code = self.process.wait()
            self.log.seek(0)
            said = self.log.read(400).decode(errors="replace").strip().partition("\n")[0]
            if code == -signal.SIGPROF:
                raise Died(f"no answer after {request[2]} s of CPU time", hung=True) from None
            raise Died(said or f"the process ended with status {code}") from None
        return answer


_children = threading.local()


def call_in_child(function: Callable[..., Result], *args: Any, seconds: float) -> Result:
    """`function(*args)` in this thread's child. One that dies gets a second try, in a new one."""
    for is_last in (False, True):
        child: _Child | None = getattr(_children, "child", None)
        if child is None or child.calls >= _CALLS_A_PROCESS:
            child = _children.child = _Child()
        try:
            result, error = child.call((function, args, seconds))
            break
        except Died as death:
            _children.child = None
            child.stop()
            if is_last or death.hung:
                raise
    if error is not None:
        raise error
    return result  # type: ignore[no-any-return]
