"""Calls functions in another process, so that a crash or a hang there is only a result here."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable
from typing import IO, Any, TypeVar, cast

Result = TypeVar("Result")

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_CALLS_A_PROCESS = 500  # LLVM leaks a little on each
_WATCH_SECONDS = 0.5


class Died(Exception):
    """The child ended during a call. `hung` says that it ran out of time."""

    def __init__(self, message: str, hung: bool = False) -> None:
        super().__init__(message)
        self.hung = hung

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.hung)


class Lost(Died):
    """No worker is left, for this call or for any other."""


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_WATCH_SECONDS)
    os._exit(1)


def serve() -> None:
    """Answer calls until standard input ends, or the parent does."""
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    calls = os.fdopen(0, "rb")
    while calls.peek(1):
        function, args, seconds, timer = pickle.load(calls)
        signal.setitimer(timer, seconds)  # its signal ends the process
        try:
            answer = pickle.dumps((function(*args), None))
        except Exception as error:
            answer = pickle.dumps((None, error))
        signal.setitimer(timer, 0)
        try:
            answers.write(answer)
            answers.flush()
        except BrokenPipeError:
            os._exit(0)


def _stop(process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
    process.kill()
    process.communicate()
    log.close()


class Child:
    """A Python process that answers calls, one at a time."""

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

    def call(self, function: Callable[..., Any], args: Any, seconds: float, timer: int) -> Any:
        """`timer` is that of `signal.setitimer`. With 0 `seconds` there is no limit."""
        assert self.process.stdin and self.process.stdout
        self.calls += 1
        self.log.seek(0)
        self.log.truncate()
        try:
            pickle.dump((function, args, seconds, timer), self.process.stdin)
            self.process.stdin.flush()
            result, error = pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            code = self.process.wait()
            self.log.seek(0)
            said = self.log.read(400).decode(errors="replace").strip().partition("\n")[0]
            if code == -signal.SIGPROF:
                raise Died(f"no answer after {seconds} s of CPU time", hung=True) from None
            if code == -signal.SIGALRM:
                raise Died(f"no answer after {seconds:g} s", hung=True) from None
            raise Died(said or f"the process ended with status {code}") from None
        if error is not None:
            raise error
        return result


_children = threading.local()


def call_in_child(function: Callable[..., Result], *args: Any, seconds: float) -> Result:
    """`function(*args)` in this thread's child. One that dies gets a second try, in a new one."""
    for is_last in (False, True):
        child: Child | None = getattr(_children, "child", None)
        if child is None or child.calls >= _CALLS_A_PROCESS:
            child = _children.child = Child()
        try:
            # This timer counts CPU time, so a busy machine makes no hang.
            return cast(Result, child.call(function, args, seconds, signal.ITIMER_PROF))
        except Died as death:
            if child.process.poll() is None:
                raise  # it is the function's own
            _children.child = None
            child.stop()
            if is_last or death.hung:
                raise
    raise AssertionError
