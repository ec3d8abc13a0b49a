"""A shader's instructions, with the meanings that they have in a shader.

Where attributes come through registers, a quad's lanes help each other. Following one lane cannot
show that, so one pattern is recognised, and read as the interpolation that it amounts to.
"""

from dataclasses import replace
from functools import partial

from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import EXEC, NULL, Instruction, Register
from waveproof.specs.gcn.isa.opcodes import footprint_of
from waveproof.specs.gcn.meaning import graphics
from waveproof.specs.gcn.meaning.context import Context
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.footprint import register_bits
from waveproof.specs.ir import shader_effects as E
from waveproof.specs.ir.program import Shader
from waveproof.specs.objects.model import CodeObject, LoadedKernel
from waveproof.specs.witness import KernelWitness
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.registers import Registers
from waveproof.verify.check.refinement.failure import Failure

_FILLERS = ("s_waitcnt", "s_nop", "s_delay_alu")
_LOAD = "lds_param_load"


class ShaderCode(Code):
    """`end` is the address just past the code, where a shader that returns a value ends."""

    def __init__(
        self, image: CodeObject, loaded: LoadedKernel, witness: KernelWitness, shader: Shader
    ) -> None:
        super().__init__(image, loaded, witness)
        self.end = loaded.entry + loaded.size
        if self.end in self.instructions and not shader.results:
            raise Failure("control", "a shader that returns nothing must end with s_endpgm")
        if image.open_words:
            raise Failure("unmodelled", "the driver changes the code when it loads it")
        # A driver keeps nothing of the object's code but the shader's own bytes.
        for address, inst in self.instructions.items():
            is_inside = loaded.entry <= address <= self.end - inst.size
            if not is_inside and (address, inst.name) != (self.end, "s_endpgm"):
                raise Failure("control", "this lies outside the shader's symbol", address)
        self.handlers = graphics.SHADER_HANDLERS | {"s_endpgm": partial(self._leave, shader)}
        if self.target.has(Feature.ATTRIBUTE_LOADS):
            self._hide_whole_quads()
            self.handlers |= {
                _LOAD: _load_junk,
                "v_interp_p10_f32": partial(self._interpolate, E.INTERP_P1),
                "v_interp_p2_f32": partial(self._interpolate, E.INTERP_P2),
            }

    def certainly_idle(self, address: int) -> frozenset[str]:
        """Like `idle_before`, with the counter of exports."""
        before = (self.idle_after[each] for each in self._predecessors[address])
        return self.idle_before(address) | frozenset({"expcnt"}).intersection(*before)

    def reached_from(self, start: int) -> set[int]:
        seen, stack = set[int](), [start]
        while stack:
            fresh = [each for each in self.successors[stack.pop()] if each not in seen]
            seen.update(fresh)
            stack += fresh
        return seen

    def _leave(self, shader: Shader, cx: Context) -> None:
        if cx.inst.address == self.end:
            graphics.returned(shader, cx)
        cx.special("end")

    def _hide_whole_quads(self) -> None:
        """Exec is widened for a parameter load alone, and then put back.

        That leaves exec as it was, and may write the load's VGPR in a lane that is not active.
        """
        code = [each for each in self.instructions.values() if not each.name.startswith(_FILLERS)]
        for at, load in enumerate(code):
            if load.name != _LOAD:
                continue
            if at < 2 or not self._is_widened(code[at - 2 : at + 2]):
                message = "a parameter load must stand alone between s_wqm and a restore of exec"
                raise Failure("unmodelled", message, load.address)
            widen, restore, vgpr = code[at - 1], code[at + 1], load.operands[0]
            assert isinstance(vgpr, Register)
            nowhere = Register("s", NULL, self.target.mask_size)
            self._put(replace(widen, operands=(nowhere, widen.operands[1])))  # it still sets scc
            self._put(replace(restore, name="s_nop", operands=(0,)))
            self.spill_vgprs |= {vgpr.first}
            self.cell_bits |= register_bits([vgpr])

    def _is_widened(self, code: list[Instruction]) -> bool:
        size, bits = self.target.mask_size, self.target.wave_size
        whole, saved = Register("s", EXEC, size), code[0].operands[:1]
        wanted = [
            (f"s_mov_b{bits}", (*saved, whole)),
            (f"s_wqm_b{bits}", (whole, whole)),
            (_LOAD, code[2].operands),
            (f"s_mov_b{bits}", (whole, *saved)),
        ]
        is_straight = self.leaders.isdisjoint(range(code[0].address + 1, code[-1].address + 1))
        is_kept = register_bits(saved) & (1 << self.target.chip.sgprs + 2) - 1  # with vcc
        return is_straight and bool(is_kept) and [(i.name, i.operands) for i in code] == wanted

    def _put(self, instruction: Instruction) -> None:
        self.instructions[instruction.address] = instruction
        self.uses[instruction.address] = footprint_of(instruction, self.target)

    def _interpolate(self, effect: str, cx: Context) -> None:
        _, parameters, coordinate, last = cx.inst.operands
        if effect == E.INTERP_P1 and last != parameters:
            raise cx.unsupported("parameters from two registers")
        attribute = self._loaded_attribute(cx.inst.address, register_bits([parameters]))
        addend = [cx.read(last)] if effect == E.INTERP_P2 else []
        graphics.interpolate(cx, effect, attribute, cx.read(coordinate), *addend)

    def _loaded_attribute(self, address: int, vgpr: int) -> int:
        """The load must be the last write of the VGPR, with the same exec and m0 as now."""
        while address not in self.leaders:
            (address,) = self._predecessors[address]
            use = self.uses[address]
            if use.instruction.name == _LOAD and use.writes & vgpr:
                attribute = use.instruction.operands[1]
                assert isinstance(attribute, int)
                return attribute
            if use.writes & (vgpr | F.EXEC_BITS | F.M0_BIT):
                break
        raise Failure("unmodelled", "its parameters do not come straight from a parameter load")


def _load_junk(cx: Context) -> None:
    assert isinstance(cx.state, Registers)
    cx.write(cx.inst.operands[0], cx.state.junk(32))
