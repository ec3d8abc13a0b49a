"""A driver for Triton whose device is the simulator."""

import time
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from triton.backends.amd.driver import ty_to_cpp
from triton.backends.compiler import GPUTarget

from waveproof.specs.gcn.isa.chips import Chip
from waveproof.triton._launch import Launcher, LaunchOptions, LoadedKernel
from waveproof.verify.sim.grid import LARGEST_GROUP

_UNITS = 4  # few, since a persistent kernel starts a group for each


class _Event:
    """For `triton.testing.do_bench`, which then times the simulator."""

    def __init__(self, enable_timing: bool = False) -> None:
        self._time = 0.0

    def record(self) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end: "_Event") -> float:
        return 1000 * (end._time - self._time)


class SimulatedDriver:
    """`sources` has the IR of objects with no DWARF. `real` is the driver that it stands in for."""

    def __init__(
        self, chip: Chip, options: LaunchOptions, sources: Mapping[bytes, str], real: Any
    ) -> None:
        self._chip, self._options, self._sources, self._real = chip, options, sources, real
        self._steps = 0
        self.utils = self

    def get_current_target(self) -> Any:
        return GPUTarget("hip", self._chip.name, self._chip.wave_size)

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: object) -> None:
        pass

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_device_properties(self, device: object = None) -> dict[str, Any]:
        chip = self._chip
        return {
            "arch": chip.name,
            "warpSize": chip.wave_size,
            "max_shared_mem": chip.lds,
            "max_num_regs": 2 * chip.vgpr_file * chip.wave_size,
            "max_threads_per_sm": 2 * LARGEST_GROUP,
            "multiprocessor_count": _UNITS,
        }

    def map_python_to_cpp_type(self, type_name: str) -> Any:
        return ty_to_cpp(type_name)

    def load_binary(self, name: str, binary: bytes, shared: int, device: object) -> tuple[Any, ...]:
        """The module, the function, its registers, its spills and its largest group."""
        kernel = LoadedKernel(name, binary, self._sources.get(binary))
        spilled = kernel.metadata[".private_segment_fixed_size"] // 4
        return kernel, kernel, kernel.metadata[".vgpr_count"], spilled, LARGEST_GROUP

    def unload_module(self, module: object) -> None:
        if self._real and not isinstance(module, LoadedKernel):
            self._real.utils.unload_module(module)

    def launcher_cls(self, source: Any, metadata: Any) -> Launcher:
        return Launcher(source.signature, metadata, self._options, self._count)

    def _count(self, steps: int) -> None:
        self._steps += steps

    def get_benchmarker(self) -> Callable[..., Any]:
        return self._measure

    def _measure(
        self, call: Callable[[], None], quantiles: Sequence[float] | None = None, **unused: Any
    ) -> Any:
        """One launch, whose cost is the instructions that its waves ran, so tuning repeats."""
        before = self._steps
        call()
        cost = float(self._steps - before)
        return [cost] * len(quantiles) if quantiles else cost

    def get_device_interface(self) -> Any:
        return SimpleNamespace(Event=_Event, synchronize=lambda: None)

    def get_empty_cache_for_benchmark(self) -> None:
        return None

    def clear_cache(self, cache: None) -> None:
        pass
