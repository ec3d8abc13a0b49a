"""A shader's instructions, with the meanings that they have in a shader.

Where attributes come through registers, a quad's lanes help each other. Following one lane cannot
show that, so one pattern is recognised, and read as the interpolation that it amounts to.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import EXEC, NULL, Instruction, Register
from waveproof.specs.gcn.isa.opcodes import footprint_of, has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.meaning import graphics
from waveproof.specs.gcn.meaning.context import Context
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.footprint import register_bits
from waveproof.specs.ir import shader_effects as E
from waveproof.specs.ir.program import Shader
from waveproof.specs.objects.model import CodeObject, LoadedKernel
from waveproof.specs.witness import Cut
from waveproof.verify.check.gcn.code import Code, CodeGraph
from waveproof.verify.check.gcn.registers import Registers
from waveproof.verify.check.refinement.failure import Failure

_LOAD = "lds_param_load"


def restate(
    image: CodeObject, loaded: LoadedKernel, shader: Shader, cuts: Iterable[Cut], graph: CodeGraph
) -> None:
    end = loaded.entry + loaded.size  # where a shader that returns a value ends
    if end in graph.paths.code and not shader.results:
        raise Failure("control", "a shader that returns nothing must end with s_endpgm")
    if image.open_words:
        raise Failure("unmodelled", "the driver changes the code when it loads it")
    # A driver keeps nothing of the object's code but the shader's own bytes.
    for address, use in graph.paths.code.items():
        is_inside = loaded.entry <= address <= end - use.instruction.size
        if not is_inside and (address, use.instruction.name) != (end, "s_endpgm"):
            raise Failure("control", "this lies outside the shader's symbol", address)
    graph.handlers = graphics.SHADER_HANDLERS | {"s_endpgm": partial(_leave, shader, end)}
    if graph.target.has(Feature.ATTRIBUTE_LOADS):
        _hide_whole_quads(graph, graph.paths.joins() | {loaded.entry + cut.address for cut in cuts})
        graph.handlers |= {
            _LOAD: _load_junk,
            "v_interp_p10_f32": partial(_interpolate, E.INTERP_P1),
            "v_interp_p2_f32": partial(_interpolate, E.INTERP_P2),
        }


def _leave(shader: Shader, end: int, cx: Context) -> None:
    if cx.inst.address == end:
        graphics.returned(shader, cx)
    cx.special("end")


def _hide_whole_quads(graph: CodeGraph, leaders: set[int]) -> None:
    """Exec is widened for a parameter load alone, and then put back.

    That leaves exec as it was, and may write the load's VGPR in a lane that is not active.
    """
    instructions = (use.instruction for use in graph.paths.code.values())
    code = [each for each in instructions if not has_trait(each.name, Trait.PAUSE)]
    for at, load in enumerate(code):
        if load.name != _LOAD:
            continue
        if at < 2 or not _is_widened(code[at - 2 : at + 2], graph.target, leaders):
            message = "a parameter load must stand alone between s_wqm and a restore of exec"
            raise Failure("unmodelled", message, load.address)
        widen, restore, vgpr = code[at - 1], code[at + 1], load.operands[0]
        assert isinstance(vgpr, Register)
        nowhere = Register("s", NULL, graph.target.mask_size)
        _put(graph, replace(widen, operands=(nowhere, widen.operands[1])))  # it still sets scc
        _put(graph, replace(restore, name="s_nop", operands=(0,)))
        graph.clobbered.add(vgpr.first)


def _is_widened(code: list[Instruction], target: Target, leaders: set[int]) -> bool:
    size, bits = target.mask_size, target.wave_size
    whole, saved = Register("s", EXEC, size), code[0].operands[:1]
    wanted = [
        (f"s_mov_b{bits}", (*saved, whole)),
        (f"s_wqm_b{bits}", (whole, whole)),
        (_LOAD, code[2].operands),
        (f"s_mov_b{bits}", (whole, *saved)),
    ]
    is_straight = leaders.isdisjoint(range(code[0].address + 1, code[-1].address + 1))
    is_kept = register_bits(saved) & (1 << target.chip.sgprs + 2) - 1  # with vcc
    return is_straight and bool(is_kept) and [(i.name, i.operands) for i in code] == wanted


def _put(graph: CodeGraph, instruction: Instruction) -> None:
    graph.paths.code[instruction.address] = footprint_of(instruction, graph.target)


def _interpolate(effect: str, cx: Context) -> None:
    _, parameters, coordinate, last = cx.inst.operands
    if effect == E.INTERP_P1 and last != parameters:
        raise cx.unsupported("parameters from two registers")
    assert isinstance(cx.state, Registers)
    attribute = _loaded_attribute(cx.state.code, cx.inst.address, register_bits([parameters]))
    addend = [cx.read(last)] if effect == E.INTERP_P2 else []
    graphics.interpolate(cx, effect, attribute, cx.read(coordinate), *addend)


def _loaded_attribute(code: Code, address: int, vgpr: int) -> int:
    """The load must be the last write of the VGPR, with the same exec and m0 as now."""
    while address not in code.leaders:
        (address,) = code.predecessors[address]
        use = code.uses[address]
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
