"""The start of a PAL shader with no witness. Its obligations are those of one that has."""

from dataclasses import replace
from functools import partial

from waveproof.specs.gcn.abi import pal
from waveproof.specs.ir.program import Kernel
from waveproof.specs.witness import Holds
from waveproof.verify.check.gcn.code import Code, Restating
from waveproof.verify.check.gcn.memory.accesses import Accesses
from waveproof.verify.check.gcn.parts import Parts
from waveproof.verify.check.pal import proof
from waveproof.verify.check.pal.code import restate
from waveproof.verify.check.pal.launch import ShaderLaunch
from waveproof.verify.check.refinement.source import SourceKernel
from waveproof.verify.check.unaided.idioms.whole_wave import WaveIdioms
from waveproof.verify.check.unaided.starts.kernel import KernelStart


class ShaderStart(KernelStart):
    def check(self) -> None:
        self._launch = ShaderLaunch(self.kernel, self.image)
        self.loaded, self._shader = self._launch.loaded, pal.shader_of(self.kernel)
        self._setup = proof.shader_scratch(self.loaded, self._shader)

    def stated(self, kernel: Kernel) -> Kernel:
        return proof.with_exchanges(kernel, self.loaded.target)

    def restatings(self, source: SourceKernel, idioms: WaveIdioms) -> list[Restating]:
        source.refuse_lane_operations("in a shader")
        source.refuse_assembly("in a shader")
        return [partial(restate, self.image, self.loaded, self._shader, ())]

    def accesses(self, code: Code, source: SourceKernel, idioms: WaveIdioms) -> Accesses:
        self._launch.check_code(code)
        return proof.shader_accesses(code, source, self._setup)

    def at_entry(self, code: Code) -> list[Holds]:
        return pal.entry_registers(self.kernel, self._launch.placed, bool(self._setup))

    def completed(self, parts: Parts) -> Parts:
        effects = proof.Effects(self.kernel, parts.code, parts.source, parts.accesses)
        return replace(
            parts,
            carry_out=effects.carry_out,
            final_checks=[*parts.final_checks, effects.check_whole_wave, effects.check_copies],
            assumptions=[*parts.assumptions, *proof.shader_assumptions(self._launch, self._setup)],
        )
