"""The patches to Triton.

Its listener and its hook on stages have one slot each. They are left to others, so that neither
side can displace the other.
"""

import gc
import importlib.util
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Self

import triton
from triton.backends.amd.compiler import HIPBackend
from triton.compiler import compiler
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction

from waveproof import _api
from waveproof._hook import Hook, compile_with_witness, compiler_key
from waveproof._targets import family_of_chip
from waveproof.specs.errors import Error
from waveproof.specs.gcn.isa.chips import CHIPS
from waveproof.triton._device import SimulatedDriver
from waveproof.triton._ir import as_compiled
from waveproof.triton._launch import LaunchOptions, LoadedKernel
from waveproof.verify.check.verdict import Verdict

_ROCM = "7.0.0"  # any release will do: libraries only ask whether there is one


@dataclass(frozen=True)
class Settings:
    mcpu: str | None
    check: bool
    verify: bool
    compile: bool
    simulate: bool
    races: bool
    timeout: float | None
    max_steps: int | None


def _instances(*kinds: type) -> list[Any]:
    """Triton keeps no list of its kernels. `isinstance` would wake other packages' lazy proxies."""
    return [each for each in gc.get_objects() if issubclass(type(each), kinds)]


def _real_driver() -> Any:
    try:
        return triton.runtime.driver.active
    except RuntimeError:
        return None


class TritonHook(Hook):
    def __init__(self, settings: Settings) -> None:
        super().__init__("triton")
        self._settings = settings
        self._binaries: dict[str, bytes] = {}  # on their way from one stage to the next
        self._sources: dict[bytes, str] = {}  # the IR of each object that has no DWARF

    def install(self) -> Self:
        mcpu = self._settings.mcpu
        if triton.knobs.runtime.interpret:
            raise Error("TRITON_INTERPRET is set, so Triton would compile nothing: unset it")
        if mcpu is not None and mcpu not in CHIPS:
            family_of_chip(mcpu)
            raise Error(f"Triton does not compile for {mcpu}")
        return self._install(self._apply)

    def _apply(self) -> None:
        if self._settings.mcpu:
            self._choose_driver(self._settings.mcpu)
        self._set_caches_aside()
        self._watch_objects()
        if self._settings.compile:
            self._replace_code_generator()

    def _choose_driver(self, mcpu: str) -> None:
        settings, config = self._settings, triton.runtime.driver
        if not settings.simulate and (real := _real_driver()):
            if (arch := real.get_current_target().arch) != mcpu:
                raise Error(f"Triton's device is {arch}, so {mcpu} needs simulate=True")
            return
        options = LaunchOptions(settings.simulate, settings.races, settings.max_steps)
        driver = SimulatedDriver(CHIPS[mcpu], options, self._sources, config._active)
        self._patch(config, "_active", driver)
        # Timings from the simulator must never reach the cache from which a real card is tuned.
        self._patch(Autotuner, "do_bench", property(lambda tuner: driver.get_benchmarker()))
        self._patch(Autotuner, "check_disk_cache", lambda tuner, key, configs, bench: bench())
        if importlib.util.find_spec("torch"):
            import torch

            # Libraries of kernels choose their number of waves by this.
            self._patch(torch.version, "hip", torch.version.hip or _ROCM)

    def _set_caches_aside(self) -> None:
        """A kernel in memory would pass the hook by, or outlive it."""
        self._undo.callback(compiler.max_shared_mem.cache_clear)
        compiler.max_shared_mem.cache_clear()
        kept = [(each, self._empty_cache(each)) for each in _instances(JITFunction, Autotuner)]

        @self._undo.callback
        def restore() -> None:
            for each in _instances(JITFunction, Autotuner, compiler.CompiledKernel):
                if not isinstance(each, compiler.CompiledKernel):
                    self._empty_cache(each)
                elif isinstance(getattr(each, "module", None), LoadedKernel):
                    each.module = each.function = each._run = None
            for each, attributes in kept:
                vars(each).update(attributes)

    @staticmethod
    def _empty_cache(kernel: Any) -> dict[str, Any]:
        """Returns the attributes that were replaced."""
        empty: dict[str, Any] = {"cache": {}}
        if isinstance(kernel, JITFunction):
            empty = {"device_caches": defaultdict(kernel.create_binder)}
        old = {name: vars(kernel)[name] for name in empty if name in vars(kernel)}
        vars(kernel).update(empty)
        return old

    def _watch_objects(self) -> None:
        settings, initialise = self._settings, compiler.CompiledKernel.__init__

        def watched(kernel: Any, *args: Any, **keywords: Any) -> None:
            initialise(kernel, *args, **keywords)
            if (binary := kernel.asm.get("hsaco")) is None:
                return
            ir = as_compiled(kernel.asm.get("llir", ""), kernel.metadata.enable_fp_fusion)
            if settings.compile:
                self._sources[binary] = ir
            if settings.check or settings.verify or settings.compile:
                self._admit(kernel.name, binary, ir, lambda: self._judge(binary, ir))

        self._patch(compiler.CompiledKernel, "__init__", watched)

    def _judge(self, binary: bytes, ir: str) -> Verdict:
        settings = self._settings
        if not (settings.verify or settings.compile):
            return _api.check(binary)
        return self._prove(binary, ir, settings.timeout)

    def _replace_code_generator(self) -> None:
        make_llir, backend_key = HIPBackend.make_llir, HIPBackend.hash

        def llir(module: Any, metadata: Any, options: Any) -> str:
            return as_compiled(make_llir(module, metadata, options), options.enable_fp_fusion)

        def amdgcn(ir: str, metadata: dict[str, Any], options: Any) -> str:
            built = compile_with_witness(as_compiled(ir, options.enable_fp_fusion), options.arch)
            (kernel,) = _api.read_metadata(built.binary)["amdhsa.kernels"]
            metadata["name"] = kernel[".name"]
            self._binaries[built.assembly] = built.binary
            return built.assembly

        def hsaco(text: str, metadata: Any, options: Any) -> bytes:
            """The text is not ours if the user has overridden that stage."""
            ours = self._binaries.pop(text, None)
            return ours or _api.assemble(text, mcpu=options.arch, link=True)

        for stage in (llir, amdgcn, hsaco):
            self._patch(HIPBackend, f"make_{stage.__name__}", staticmethod(stage))
        self._patch(HIPBackend, "hash", lambda backend: f"{backend_key(backend)}-{compiler_key()}")
