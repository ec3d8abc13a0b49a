"""Checking that a launch, as a PAL note asks for it, is the one that a shader's IR expects."""

from dataclasses import replace

from waveproof.specs.assumptions import assumption
from waveproof.specs.gcn.abi import pal
from waveproof.specs.gcn.abi.pal_stages import Pipeline
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.ir.program import Kernel, Space
from waveproof.specs.objects.model import CodeObject, Descriptor
from waveproof.verify.check.gcn import launch
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.legality.shaders import shortfalls
from waveproof.verify.check.refinement.failure import Failure


class ShaderLaunch:
    """A shader's launch, checked against its IR.

    `loaded` has the note's part as its descriptor. What the note leaves open is `assumed`.
    """

    def __init__(self, kernel: Kernel, image: CodeObject) -> None:
        self._kernel, self._shader = kernel, pal.shader_of(kernel)
        loaded, pipeline, stage = (
            image.kernels[kernel.name],
            Pipeline(image.metadata),
            self._shader.stage,
        )
        stated = pipeline.launch(stage, loaded.target) if loaded.is_shader else None
        if stated is None:
            raise Failure(
                "metadata", f"the object has no PAL note that describes its {stage} stage"
            )
        counts = ["vgpr", *["sgpr"] * loaded.target.has(Feature.ALLOCATED_SGPRS)]
        for file in (file for file in counts if f"next_free_{file}" not in stated):
            raise Failure("metadata", f"the note does not say how many {file.upper()}s to provide")
        self.assumed = [assumption("driver")]
        if stage not in pipeline.stages_of(kernel.name, is_alone=len(image.kernels) == 1):
            self.assumed.append(assumption("stage", shader=kernel.name, stage=stage))
        size = loaded.target.wave_size
        if pipeline.wave_size(stage) not in (None, size):
            raise Failure("metadata", f"the code is for waves of {size}, and the note is not")
        if pipeline.wave_size(stage) is None and loaded.target.has(Feature.WAVE32):
            self.assumed.append(assumption("shader-waves", size=size))
        wanted = pal.describe_shader(kernel, loaded.target, uses_scratch=False)
        self._stated = wanted | {"group_segment_fixed_size": loaded.target.chip.lds} | stated
        self._note_omissions(stated)
        self.loaded = replace(loaded, descriptor=self._stated)
        # The note may choose these two modes, and the proof then keeps to them.
        ieee, clamp = bool(self._stated["ieee_mode"]), bool(self._stated["dx10_clamp"])
        launch.check_descriptor(replace(kernel, ieee_mode=ieee, dx10_clamp=clamp), self.loaded)
        if stage == "ps":
            self._check_pixel_inputs(stated["ps_input_ena"], stated["ps_input_addr"])
        self._counts = stated

    def _note_omissions(self, stated: Descriptor) -> None:
        if "float_denorm_mode_32" not in stated:
            self.assumed.append(assumption("shader-mode"))
        uses_lds = any(item.space == Space.LOCAL for item in self._kernel.objects)
        if uses_lds and "group_segment_fixed_size" not in stated:
            self.assumed.append(assumption("shader-lds"))
        if pal.has_unusual_inputs(self._shader):
            self.assumed.append(assumption("pixel-inputs"))

    def _check_pixel_inputs(self, enabled: int, placed: int) -> None:
        if pal.used_pixel_inputs(self._shader) & ~enabled:
            raise Failure("metadata", "SPI_PS_INPUT_ENA lacks an input that the shader reads")
        if enabled & ~placed:
            raise Failure("metadata", "SPI_PS_INPUT_ADDR lacks an input that is enabled")
        if pal.would_hang(enabled):
            raise Failure(
                "metadata", "SPI_PS_INPUT_ENA lacks the interpolation that the chip needs"
            )

    @property
    def placed(self) -> int:
        return self._stated.get("ps_input_addr", 0)

    def check_code(self, code: Code) -> None:
        for rule, message in shortfalls(code.uses.values(), self._counts, code.target):
            raise Failure(rule, message)
        _, filled = pal.vector_registers(self._kernel, self.placed)
        if filled > self._counts["next_free_vgpr"]:
            raise Failure("vgpr-count", f"the note asks for fewer VGPRs than the {filled} inputs")
