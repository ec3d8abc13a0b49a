"""The MODE register, and what its float fields do to an instruction.

`specs.gcn.meaning` knows only the modes that a proof covers. The others are added here.
"""

from dataclasses import replace
from typing import cast

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import FIRST_ACCUMULATOR
from waveproof.specs.gcn.meaning import control
from waveproof.specs.gcn.meaning.context import MODELESS, Context
from waveproof.specs.gcn.meaning.integers import bits_at
from waveproof.specs.ir.arithmetic import float_constant
from waveproof.specs.objects.model import Descriptor
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.operations import UNORDERED
from waveproof.specs.witness import Location
from waveproof.verify.sim.gcn import rounding
from waveproof.verify.sim.gcn.registers import LANE, LOAD_ADDRESS, scalar, variable

# More fields, as offset and width.
FP16_OVERFLOW, SKIPS_VECTORS = (23, 1), (28, 1)
_KEEPS_OPERANDS, _KEEPS_RESULT = 1, 2  # the two bits of a subnormal mode
_OUTPUT_FACTORS = (1.0, 2.0, 4.0, 0.5)


def field(mode: int, place: tuple[int, int]) -> int:
    offset, width = place
    return mode >> offset & ones(width)


def initial_mode(descriptor: Descriptor) -> int:
    """The MODE register at launch."""
    rounds = descriptor["float_round_mode_32"] | descriptor["float_round_mode_16_64"] << 2
    subnormals = descriptor["float_denorm_mode_32"] | descriptor["float_denorm_mode_16_64"] << 2
    fields = {
        control.ROUNDING: rounds,
        control.SUBNORMALS: subnormals,
        control.DX10_CLAMP: descriptor.get("dx10_clamp", 0),
        control.IEEE: descriptor.get("ieee_mode", 0),
        FP16_OVERFLOW: descriptor.get("fp16_overflow", 0),
    }
    return sum(value << offset for (offset, _), value in fields.items())


class Variables:
    """The state in which every register holds the variable of its name."""

    def __init__(self, target: Target, mode: int, accum_offset: int) -> None:
        self.target, self.mode, self.accum_offset = target, mode, accum_offset
        self.flush_f32, self.flush_f16_f64 = (
            self.of_width(control.SUBNORMALS, width) == 0 for width in (32, 64)
        )
        self.is_fixed = target.has(Feature.FIXED_FLOAT_MODE)
        self.is_ieee = field(mode, control.IEEE) and not self.is_fixed

    def of_width(self, place: tuple[int, int], width: int) -> int:
        """Such a field has two bits for singles, and then two for halves and doubles."""
        return field(self.mode, place) >> 2 * (width != 32) & 3

    def home(self, location: Location) -> Location:
        """In a unified file, the VGPRs from `accum_offset` on are the accumulators."""
        kind, number = location
        if kind == "v" and self.accum_offset <= number < FIRST_ACCUMULATOR:
            return Location(kind, FIRST_ACCUMULATOR + number - self.accum_offset)
        return location

    def read(self, location: Location) -> Term:
        if location.kind != "mask":
            return variable(self.home(location))
        words = (scalar(location.number + n) for n in range(self.target.mask_size))
        return bits_at(T.concat(*words), LANE, 1)

    def lane(self) -> Term:
        return LANE

    def pc(self, address: int) -> Term:
        return T.add(LOAD_ADDRESS, address)


class ModeContext(Context):
    """Marks each float operation with the bits that `rounding.function_in_mode` reads."""

    @property
    def _state(self) -> Variables:
        return cast(Variables, self.state)

    def float(self, op: str, *args: Term, width: int | None = None, outcomes: int = 0) -> Term:
        state = self._state
        if not state.is_ieee:
            op = op.removesuffix("_ieee")  # a signalling NaN then counts as a quiet one
        term = super().float(op, *args, width=width, outcomes=outcomes)
        if not term.args:
            return term
        marks, result = 0, term.width
        if op in rounding.EXACT:
            # llc sets the field of halves and doubles for a conversion between two formats.
            marks = state.of_width(control.ROUNDING, 64 if op == "fconvert" else result)
            marks <<= rounding.DIRECTION_SHIFT
            if result == 16 and field(state.mode, FP16_OVERFLOW):
                marks |= rounding.SATURATES
        if op not in MODELESS:
            if state.of_width(control.SUBNORMALS, args[0].width) == _KEEPS_RESULT:
                marks |= rounding.FLUSHES_OPERANDS
            if state.of_width(control.SUBNORMALS, result) == _KEEPS_OPERANDS:
                marks |= rounding.FLUSHES_RESULT
        return T.floating(op, *term.args, mode=term.value | marks, width=result)

    def clamp(self, value: Term) -> Term:
        limited = super().clamp(value)
        if self._state.is_fixed or field(self._state.mode, control.DX10_CLAMP):
            return limited
        return T.ite(T.fcmp(UNORDERED, value, value), value, limited)

    def to_nearest(self) -> Context:
        state, (offset, width) = self._state, control.ROUNDING
        mode = state.mode & ~(ones(width) << offset)
        return replace(self, state=Variables(state.target, mode, state.accum_offset))

    def saturates(self) -> bool:
        return bool(field(self._state.mode, FP16_OVERFLOW))

    def scale(self, value: Term) -> Term:
        """The chips ignore `omod` in IEEE mode, and where a subnormal result is kept."""
        state = self._state
        if state.target.is_pal or not self.modifier("omod"):
            return super().scale(value)  # a shader's launch does not say which mode it has
        is_kept = state.of_width(control.SUBNORMALS, value.width) & _KEEPS_RESULT
        if is_kept and state.is_fixed:
            return super().scale(value)
        if is_kept or state.is_ieee:
            return value
        factor = float_constant(_OUTPUT_FACTORS[self.modifier("omod")], value.width)
        scaled = self.float("fmul", value, factor)
        return T.ite(T.eq(T.fabs(scaled), 0), T.const(0, value.width), scaled)
