"""How a shader starts and ends: arguments in registers, scratch memory, and the result."""

from waveproof.backend.driving import Options
from waveproof.backend.gcn.abi import entry
from waveproof.backend.gcn.abi.shader_effects import Effects
from waveproof.backend.gcn.allocate.allocator import Allocation
from waveproof.backend.gcn.mir.blocks import CodeBlock
from waveproof.backend.gcn.mir.machine import Op, copy, part
from waveproof.backend.gcn.select.lowering import Analysis, Lowering
from waveproof.backend.gcn.select.values import Values
from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.abi import pal
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import Constant, Instruction, Register
from waveproof.specs.ir import inputs
from waveproof.specs.ir import shader_effects as E
from waveproof.specs.ir.program import Intrinsic
from waveproof.specs.objects.model import Descriptor
from waveproof.specs.terms.core import Term


class ShaderLowering(Lowering):
    """`placed` has the bits of SPI_PS_INPUT_ADDR that others set, which move a pixel's inputs."""

    def __init__(
        self, placed: int, analysis: Analysis, uses_scratch: bool, options: Options
    ) -> None:
        self._kernel, self._placed = analysis.kernel, placed
        self._shader = pal.shader_of(analysis.kernel)
        self._finds_scratch = uses_scratch and not analysis.target.has(Feature.ARCHITECTED_SCRATCH)
        self._wait_at_end: list[Op] = []
        super().__init__(analysis, uses_scratch, options)

    def describe(self, analysis: Analysis, uses_scratch: bool) -> Descriptor:
        return pal.describe_shader(self._kernel, analysis.target, uses_scratch=uses_scratch)

    def define_inputs(self, values: Values) -> list[Op]:
        self._effects = Effects(values)
        shader, descriptor = self._shader, self.descriptor
        scalars = pal.scalar_count(shader, self._finds_scratch)
        placed = self._placed | descriptor.get("ps_input_addr", 0)
        vectors, descriptor["next_free_vgpr"] = pal.vector_registers(self._kernel, placed)
        descriptor["next_free_sgpr"] = scalars
        wanted = {*values.graph.users, *(self._scratch_roots() if self._finds_scratch else ())}
        words = {n: inputs.shader_word("s", n) for n in range(scalars)}
        _define_arguments(values, "s", {n: root for n, root in words.items() if root in wanted})
        _define_arguments(values, "v", {n: root for root, n in vectors.items() if root in wanted})
        return entry.define_surroundings(values)

    def _scratch_roots(self) -> list[Term]:
        numbers = (pal.table_register, pal.wave_offset_register)
        return [inputs.shader_word("s", number(self._shader)) for number in numbers]

    def scratch_prologue(self, values: Values) -> list[Op]:
        """The driver's table says where the scratch memory is."""
        function = values.function
        table_low, offset = (values.registers[root][0] for root in self._scratch_roots())
        table, base = function.new_fixed("s", 2), function.new_fixed("s", 2)
        high = pal.table_high_half(self._kernel)
        place = pal.scratch_entry_offset(self._shader.stage)
        load = function.op("s_load_b64", base, table, None, offset=place)
        load.early = function.target.has(Feature.XNACK)
        address = function.new_fixed("s")
        return [
            function.op("s_getpc_b64", table)
            if high is None
            else copy(part(table, 1), Constant(high)),
            copy(part(table, 0), table_low),
            load,
            function.op("s_and_b32", address, part(base, 1), Constant(pal.ADDRESS_HIGH_MASK)),
            *entry.set_flat_scratch(function, part(base, 0), address, offset),
        ]

    def define_intrinsic(self, values: Values, intrinsic: Intrinsic) -> None:
        if E.is_effect(intrinsic):
            self._effects.define(intrinsic)
        else:
            super().define_intrinsic(values, intrinsic)

    def select_intrinsic(self, values: Values, intrinsic: Intrinsic, block: int, rank: int) -> None:
        if intrinsic.name == E.RETURN:
            self._return(values, intrinsic, block)
        elif E.is_effect(intrinsic):
            self._effects.select(intrinsic, block, rank)
        else:
            super().select_intrinsic(values, intrinsic, block, rank)

    def _return(self, values: Values, statement: Intrinsic, block: int) -> None:
        """All lanes meet in the last block, so exec is as the launch left it."""
        function, closing = values.function, values.builders[block].block.closing
        if block != values.graph.flow.order[-1]:
            cause = "a shader that returns a value cannot have a loop with no exit"
            raise Unsupported(f"in @{function.name}: {cause}")
        results = []
        places = pal.result_registers(self._shader)
        for (file, number), term in zip(places, values.graph.operands[statement], strict=True):
            word = values.word(term, 0, block)
            results.append(function.new_fixed(file))
            function.pinned[results[-1].first] = number
            closing.append(
                copy(results[-1], self._effects.first(word, block) if file == "s" else word)
            )
        # The code that follows reads the results, and this stands for it.
        (wait,) = self._effects.waits(statement)
        closing.append(Op(wait.instruction, 0, hidden=tuple(results)))
        self._wait_at_end = self._effects.waits(statement)

    @property
    def reserved_vgprs(self) -> int:
        return int(bool(self._effects.parameter_ops))

    def settle(self, allocation: Allocation) -> None:
        self.function.blocks[-1].ops[:0] = self._wait_at_end
        if self._effects.parameter_ops:
            self._effects.place_parameters(Register("v", allocation.counts["v"]))
            allocation.counts["v"] += 1

    def finish(self, blocks: list[CodeBlock]) -> None:
        """A shader that returns a value runs on into the code that the driver puts after it."""
        if self._wait_at_end:
            blocks[-1].instructions.pop()
            if not any(block.instructions for block in blocks):
                blocks[-1].instructions.append(Instruction("s_nop", (0,)))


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
