"""How a shader starts and ends: arguments in registers, scratch memory, and the result."""

from functools import partial

from waveproof.backend.gcn.abi import entry
from waveproof.backend.gcn.abi.shader_effects import Effects, define_effect
from waveproof.backend.gcn.mir.machine import Op, copy, part
from waveproof.backend.gcn.select.intrinsics import define_intrinsic, select_intrinsic
from waveproof.backend.gcn.select.values import Values
from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.abi import pal
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import Constant
from waveproof.specs.ir import inputs
from waveproof.specs.ir import shader_effects as E
from waveproof.specs.ir.program import Intrinsic, Kernel
from waveproof.specs.terms.core import Term


def enter_shader(placed: int, values: Values, _: list[Term], uses_scratch: bool) -> entry.AbiCode:
    """`placed` has the bits of SPI_PS_INPUT_ADDR that others set, which move a pixel's inputs."""
    function, kernel = values.function, values.graph.kernel
    descriptor = pal.describe_shader(kernel, function.target, uses_scratch=uses_scratch)
    function.descriptor = descriptor
    finds_scratch = uses_scratch and not function.target.has(Feature.ARCHITECTED_SCRATCH)
    scalars = pal.scalar_count(pal.shader_of(kernel), finds_scratch)
    placed |= descriptor.get("ps_input_addr", 0)
    vectors, descriptor["next_free_vgpr"] = pal.vector_registers(kernel, placed)
    descriptor["next_free_sgpr"] = scalars
    wanted = {*values.graph.users, *(_scratch_roots(kernel) if finds_scratch else ())}
    words = {n: inputs.shader_word("s", n) for n in range(scalars)}
    _define_arguments(values, "s", {n: root for n, root in words.items() if root in wanted})
    _define_arguments(values, "v", {n: root for root, n in vectors.items() if root in wanted})
    entry.define_surroundings(values)
    return entry.AbiCode(_scratch_prologue, _define, partial(_select, Effects(values)))


def _scratch_roots(kernel: Kernel) -> list[Term]:
    numbers = (pal.table_register, pal.wave_offset_register)
    return [inputs.shader_word("s", number(pal.shader_of(kernel))) for number in numbers]


def _scratch_prologue(values: Values) -> list[Op]:
    """The driver's table says where the scratch memory is."""
    function, kernel = values.function, values.graph.kernel
    table_low, offset = (values.registers[root][0] for root in _scratch_roots(kernel))
    table, base = function.new_fixed("s", 2), function.new_fixed("s", 2)
    high = pal.table_high_half(kernel)
    place = pal.scratch_entry_offset(pal.shader_of(kernel).stage)
    load = function.op("s_load_b64", base, table, None, offset=place)
    load.early = function.target.has(Feature.XNACK)
    address = function.new_fixed("s")
    return [
        function.op("s_getpc_b64", table) if high is None else copy(part(table, 1), Constant(high)),
        copy(part(table, 0), table_low),
        load,
        function.op("s_and_b32", address, part(base, 1), Constant(pal.ADDRESS_HIGH_MASK)),
        *entry.set_flat_scratch(function, part(base, 0), address, offset),
    ]


def _define(values: Values, intrinsic: Intrinsic) -> None:
    (define_effect if E.is_effect(intrinsic) else define_intrinsic)(values, intrinsic)


def _select(effects: Effects, values: Values, intrinsic: Intrinsic, block: int, rank: int) -> None:
    if intrinsic.name == E.RETURN:
        _return(effects, values, intrinsic, block)
    elif E.is_effect(intrinsic):
        effects.select(intrinsic, block, rank)
    else:
        select_intrinsic(values, intrinsic, block, rank)


def _return(effects: Effects, values: Values, statement: Intrinsic, block: int) -> None:
    """All lanes meet in the last block, so exec is as the launch left it."""
    function, closing = values.function, values.builders[block].block.closing
    if block != values.graph.flow.order[-1]:
        cause = "a shader that returns a value cannot have a loop with no exit"
        raise Unsupported(f"in @{function.name}: {cause}")
    results = []
    places = pal.result_registers(pal.shader_of(values.graph.kernel))
    for (file, number), term in zip(places, values.graph.operands[statement], strict=True):
        word = values.word(term, 0, block)
        results.append(function.new_fixed(file))
        function.pinned[results[-1].first] = number
        closing.append(copy(results[-1], values.first_lane(word, block) if file == "s" else word))
    # The code that follows reads the results, and this stands for it.
    (wait,) = effects.waits(statement)
    closing.append(Op(wait.instruction, 0, hidden=tuple(results)))
    function.epilogue = effects.waits(statement)


def _define_arguments(values: Values, file: str, roots: dict[int, Term]) -> None:
    """Aligned runs become tuples, so that pointers and resources can be used where they are."""
    function = values.function
    for first in roots:
        if roots[first] in values.registers:
            continue
        size = next(
            size
            for size in (4, 2, 1)
            if first % size == 0 and all(first + at in roots for at in range(size))
        )
        register = function.new(file, size)
        function.pinned[register.first] = first
        for at in range(size):
            values.define(roots[first + at], part(register, at))
