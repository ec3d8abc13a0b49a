"""What the hooks into other compilers share: their patches, their verdicts and their cache key."""

from __future__ import annotations

import hashlib
import importlib
import threading
import warnings
from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Self

from waveproof import _api
from waveproof._collector import rare_collections
from waveproof.specs.errors import Error
from waveproof.verify.check.verdict import Finding, KernelVerdict, Status, Verdict, both

_ABSENT = object()


class UndecidedWarning(UserWarning):
    """A kernel was neither proved nor refuted."""


class Hook:
    """What `install` returns. `verdicts` has one entry for each object that was judged."""

    _installed: ClassVar[dict[str, Hook]] = {}

    def __init__(self, host: str) -> None:
        self.verdicts: list[Verdict] = []
        self._host, self._undo = host, ExitStack()
        self._judged: dict[bytes, Verdict] = {}
        self._lock = threading.Lock()

    def remove(self) -> None:
        """Put everything back as it was. A second call does nothing."""
        self._undo.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def __repr__(self) -> str:
        return f"<Hook into {self._host}: {len(self.verdicts)} objects judged>"

    def _install(self, steps: Callable[[], None]) -> Self:
        """It takes the place of an earlier hook. If a step fails, those before it are undone."""
        if earlier := self._installed.get(self._host):
            earlier.remove()
        self._installed[self._host] = self
        self._undo.callback(self._installed.pop, self._host)
        try:
            steps()
        except BaseException:
            self.remove()
            raise
        return self

    def _patch(self, owner: Any, name: str, value: Any) -> None:
        old = vars(owner).get(name, _ABSENT)
        setattr(owner, name, value)
        if old is _ABSENT:
            self._undo.callback(delattr, owner, name)
        else:
            self._undo.callback(setattr, owner, name, old)

    def _admit(self, name: str, binary: bytes, ir: str, judge: Callable[[], Verdict]) -> None:
        """A refuted object raises each time that it is met. An open verdict warns only once."""
        key = hashlib.sha256(binary + ir.encode()).digest()
        with self._lock:
            if is_new := key not in self._judged:
                try:
                    self._judged[key] = judge()
                except Error as error:
                    self._judged[key] = Verdict({name: _unjudged(name, error)})
                self.verdicts.append(self._judged[key])
        verdict = self._judged[key]
        if verdict.status == Status.REFUTED:
            raise _api.VerificationError(verdict)
        if is_new and verdict.status != Status.PROVED:
            causes = (f": {f.message}" for f in verdict.findings if f.status != Status.PROVED)
            message = f"{name} is {verdict.status}{next(causes, '')}"
            warnings.warn(message, UndecidedWarning, stacklevel=1)

    @staticmethod
    def _prove(binary: bytes, ir: str, timeout: float | None) -> Verdict:
        """IR that is missing or refused leaves the proof open, but legality is still judged."""
        try:
            if not ir:
                raise Error("its IR was not kept")
            return _api.validate(ir, binary, timeout=timeout)
        except Error as error:
            legality = _api.check(binary).kernels
            return Verdict({n: both(_unjudged(n, error), each) for n, each in legality.items()})


def _unjudged(name: str, cause: Error) -> KernelVerdict:
    finding = Finding(Status.UNKNOWN, "not-judged", str(cause), name)
    return KernelVerdict(Status.UNKNOWN, findings=(finding,))


def host_package(name: str, release_of: Callable[[Any], str], known: Collection[str]) -> ModuleType:
    """A hook reaches into its host, so it refuses a release that it was not tested with."""
    try:
        package = importlib.import_module(name)
    except ImportError as error:
        raise Error(f"{name} cannot be imported ({error}): install waveproof[{name}]") from None
    release = release_of(package)
    if ".".join(release.split(".")[:2]) not in known:
        raise Error(f"waveproof knows {name} {' and '.join(known)}, and this is {name} {release}")
    return package


@rare_collections()
def compile_with_witness(ir: str, mcpu: str, mattr: str = "") -> _api.Compiled:
    """The proof is left to the hook, which holds a new object and a cached one to the same."""
    from waveproof._driver import ModuleSource, build
    from waveproof._family import CompileRequest

    request = CompileRequest(mcpu, mattr=mattr)
    program = ModuleSource.of(ir, request)
    return _api.Compiled(*build(program, request, verify=False, with_witness=True))


@cache
def compiler_key() -> str:
    """For a host's cache. It changes with any change to the compiler."""
    from waveproof import backend, specs

    digest = hashlib.sha256()
    for folder in (*backend.__path__, *specs.__path__):
        for path in sorted(Path(folder).rglob("*")):
            if path.suffix in (".py", ".txt"):
                digest.update(path.read_bytes())
    return f"waveproof_{digest.hexdigest()[:16]}"
