"""Code for operations that reach across lanes or act on the wave."""

from collections.abc import Callable

from waveproof.backend.gcn.mir.machine import Op, Word, copy, words
from waveproof.backend.gcn.select import inline_assembly
from waveproof.backend.gcn.select.builder import Value
from waveproof.backend.gcn.select.matrix import select_product
from waveproof.backend.gcn.select.memory.selector import SHORT_LATENCY
from waveproof.backend.gcn.select.values import Values, constant, word_count
from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import M0, Constant, Register
from waveproof.specs.ir.intrinsics import INTRINSICS
from waveproof.specs.ir.program import Intrinsic, MatrixProduct, Statement

_SHADER_CYCLES = 29 | 19 << 11  # all 20 bits of that hardware register
_GET_REAL_TIME = 131  # a message
_TRAP, _DEBUG_TRAP = 2, 3
_GET_DOORBELL, _INTERRUPT = 128, 1  # messages
_DOORBELL_ID, _QUEUE_WAVE_ABORT, _FATAL_HALT = 0x3FF, 0x400, 5
_BACK_TO_PREVIOUS = -2  # a branch distance, in words from the next instruction


def is_scalar_intrinsic(statement: Statement) -> bool:
    if not isinstance(statement, Intrinsic):
        return False
    if statement.name == "asm":
        return inline_assembly.has_scalar_results(statement)
    return statement.name in INTRINSICS and INTRINSICS[statement.name].uniform


def define_intrinsic(values: Values, intrinsic: Intrinsic) -> None:
    for root in intrinsic.results:
        if root.width == 1:
            values.define(root, values.function.new_mask())
        else:
            values.define(root, values.function.new(values.file_of(root), word_count(root.width)))


def select_intrinsic(values: Values, intrinsic: Intrinsic, block: int, rank: int) -> None:
    if isinstance(intrinsic, MatrixProduct):
        select_product(values, intrinsic, block, rank)
        return
    site = _Site(values, intrinsic, block)
    if site.row.meaning not in _CODE:
        raise site.refusal(f"llvm.{intrinsic.name} is not supported")
    if site.row.meaning != "ballot" and any(t.width == 1 for t in intrinsic.args[:1]):
        raise site.refusal("an operand of type i1 is not supported here")
    try:
        _CODE[site.row.meaning](site)
    except inline_assembly.BadConstraint as error:
        raise site.refusal(str(error)) from None
    bundle = site.builder.add(site.ops, rank)
    bundle.statements = (intrinsic,)
    bundle.latency = SHORT_LATENCY if site.row.meaning in ("gather", "scatter", "swizzle") else 0


class _Site:
    """One call, with its arguments as values and its results as single registers."""

    def __init__(self, values: Values, intrinsic: Intrinsic, block: int) -> None:
        self.intrinsic, self.function = intrinsic, values.function
        self.row, self.builder = INTRINSICS[intrinsic.name], values.builders[block]
        self.args = [values.of(term, block) for term in values.graph.operands[intrinsic]]
        self.outputs = [tuple(values.registers[root].values()) for root in intrinsic.results]
        self.results = [word for output in self.outputs for word in output]
        self.ops: list[Op] = []

    def refusal(self, cause: str) -> Unsupported:
        return Unsupported(f"in @{self.function.name}: {self.intrinsic.source}: {cause}")

    def emit(self, name: str, *operands: Word | int, **modifiers: int) -> None:
        self.ops.append(self.op(name, *operands, **modifiers))

    def op(self, name: str, *operands: Word | int, **modifiers: int) -> Op:
        if not self.has(name):
            raise self.refusal(f"{self.function.target.chip.name} has no {name}")
        return self.function.op(name, *operands, **modifiers)

    def has(self, name: str) -> bool:
        target = self.function.target
        return opcodes.lookup(name.format(mask=target.wave_size), target) is not None

    @property
    def whole_result(self) -> Register:
        return self.results[0]._replace(size=len(self.results))

    def immediate(self, index: int) -> int:
        term = self.intrinsic.args[index]
        if term.op != "const":
            raise self.refusal(f"argument {index + 1} must be a constant")
        return term.value

    def vector(self, word: Word) -> Register:
        return self.builder.register("v", (word,))

    def scalar(self, word: Word) -> Word:
        """The IR promises that all lanes agree on such an operand."""
        if isinstance(word, Register) and word.file == "v":
            shared = self.function.new("s")
            self.emit("v_readfirstlane_b32", shared, word)
            return shared
        return word

    def lane_number(self, value: Value) -> Word:
        word = self.scalar(value[0])
        return Constant(word.bits % 64) if isinstance(word, Constant) else word


def _joined(values: list[Value]) -> list[Word]:
    return [word for value in values for word in value]


def _read_first(site: _Site) -> None:
    site.ops += [
        copy(r, site.scalar(w)) for r, w in zip(site.results, _joined(site.args), strict=True)
    ]


def _read_lane(site: _Site) -> None:
    lane = site.lane_number(site.args[-1])
    for result, word in zip(site.results, _joined(site.args[:-1]), strict=True):
        site.emit("v_readlane_b32", result, site.vector(word), lane)


def _write_lane(site: _Site) -> None:
    half = len(site.args) // 2
    lane = site.lane_number(site.args[half])
    if isinstance(lane, Register):
        # m0 takes no slot of the constant bus.
        site.emit("s_mov_b32", Register("s", M0), lane)
        lane = Register("s", M0)
    news, olds = _joined(site.args[:half]), _joined(site.args[half + 1 :])
    for result, new, old in zip(site.results, news, olds, strict=True):
        value = site.builder.register("s", (site.scalar(new),))
        _in_place(site, result, old, "v_writelane_b32", value, lane)


def _in_place(site: _Site, result: Register, old: Word, name: str, *sources: Word) -> Op:
    """An instruction that leaves `old` in the lanes that it does not write."""
    both = site.function.new_fixed("v")
    op = Op(site.op(name, both, *sources).instruction, 1, hidden=(both,))
    site.ops += [copy(both, old), op, copy(result, both)]
    return op


def _update_dpp(site: _Site) -> None:
    count = len(site.intrinsic.results)
    sources = _joined(site.args[-4 - count : -4])
    olds = _joined(site.args[:count])
    names = ("dpp_ctrl", "row_mask", "bank_mask", "bound_ctrl")
    fields = {name: site.immediate(len(site.args) - 4 + at) for at, name in enumerate(names)}
    for result, old, source in zip(site.results, olds, sources, strict=True):
        instruction = _in_place(site, result, old, "v_mov_b32", site.vector(source)).instruction
        instruction.form = "dpp"
        instruction.modifiers = {name: value for name, value in fields.items() if value}


def _move_by_eights(site: _Site) -> None:
    move = opcodes.lookup("v_mov_b32", site.function.target)
    if move is None or "dpp8" not in move.forms:
        raise site.refusal(f"{site.function.target.chip.name} has no DPP8")
    for result, source in zip(site.results, _joined(site.args[:-1]), strict=True):
        site.emit("v_mov_b32", result, site.vector(source), dpp8=site.immediate(len(site.args) - 1))
        site.ops[-1].instruction.form = "dpp8"


def _permute_rows(site: _Site) -> None:
    count, last = len(site.intrinsic.results), len(site.args) - 1
    selectors = [site.builder.register("s", (site.scalar(v[0]),)) for v in site.args[-4:-2]]
    flags = site.immediate(last - 1) | site.immediate(last) << 1
    olds, sources = _joined(site.args[:count]), _joined(site.args[count:-4])
    for result, old, source in zip(site.results, olds, sources, strict=True):
        op = _in_place(site, result, old, site.row.instruction, site.vector(source), *selectors)
        op.instruction.modifiers = {"op_sel": flags} if flags else {}


def _swap_halves(site: _Site) -> None:
    for result, source in zip(site.results, _joined(site.args), strict=True):
        _in_place(site, result, source, "v_permlane64_b32", site.vector(source))


def _inverse_ballot(site: _Site) -> None:
    halves = [*map(site.scalar, site.args[0]), Constant(0)]
    site.ops += map(copy, site.results, halves)


def _opaque(site: _Site) -> None:
    sources = (site.builder.register("v", value) for value in site.args)
    site.emit(site.row.instruction, site.whole_result, *sources)
    site.ops[-1].early = True  # the sums of differences may not write over their sources


def _cycles(site: _Site) -> None:
    if site.function.target.has(Feature.SHADER_CYCLES):
        site.emit("s_getreg_b32", site.results[0], _SHADER_CYCLES)
        site.ops.append(copy(site.results[1], Constant(0)))
    else:
        site.emit("s_memtime", site.whole_result)


def _real_time(site: _Site) -> None:
    if site.has("s_memrealtime"):
        site.emit("s_memrealtime", site.whole_result)
    else:
        site.emit("s_sendmsg_rtn_b64", site.whole_result, _GET_REAL_TIME)


def _ask(site: _Site) -> None:
    site.emit(f"s_sendmsg_rtn_b{32 * len(site.results)}", site.whole_result, site.immediate(0))


def _ballot(site: _Site) -> None:
    function = site.function
    lanes = function.new("s", function.target.mask_size)
    site.emit("s_and_b{mask}", lanes, function.exec, site.builder.register("s", site.args[0]))
    halves: list[Register | Constant] = [*words(lanes), Constant(0)]
    site.ops += map(copy, site.results, halves)


def _permute(site: _Site) -> None:
    site.emit(
        site.row.instruction, site.results[0], *(site.vector(value[0]) for value in site.args)
    )


def _swizzle(site: _Site) -> None:
    source = site.vector(site.args[0][0])
    site.emit(site.row.instruction, site.results[0], source, offset=site.immediate(1))


def _send_message(site: _Site) -> None:
    site.emit("s_mov_b32", Register("s", M0), site.scalar(site.args[1][0]))
    site.emit(site.row.instruction, site.immediate(0))


def _wave_size(site: _Site) -> None:
    site.ops.append(copy(site.results[0], *constant(site.function.target.wave_size)))


def _pace(site: _Site) -> None:
    if site.row.instruction:
        site.emit(site.row.instruction, site.immediate(0))


def _trap(site: _Site) -> None:
    target, is_fatal = site.function.target, site.row.meaning == "trap"
    if target.is_pal:  # there is no trap handler
        site.ops += [site.op("s_endpgm", 0)] * is_fatal
        return
    site.emit("s_trap", _TRAP if is_fatal else _DEBUG_TRAP)
    if is_fatal and target.has(Feature.TRAP_IS_NO_OP):
        # Do what the handler would have done: have the queue aborted, and halt for good.
        doorbell, queue = site.function.new("s"), site.function.new("s")
        site.emit("s_sendmsg_rtn_b32", doorbell, _GET_DOORBELL)
        site.emit("s_and_b32", queue, doorbell, Constant(_DOORBELL_ID))
        site.emit("s_or_b32", Register("s", M0), queue, Constant(_QUEUE_WAVE_ABORT))
        site.emit("s_sendmsg", _INTERRUPT)
        site.emit("s_sethalt", _FATAL_HALT)
        site.emit("s_branch", _BACK_TO_PREVIOUS)


def _assembly(site: _Site) -> None:
    site.ops += inline_assembly.select(site.function, site.intrinsic, site.outputs, site.args)


_CODE: dict[str, Callable[[_Site], None]] = {
    "assembly": _assembly,
    "read-first": _read_first,
    "read-lane": _read_lane,
    "write-lane": _write_lane,
    "dpp": _update_dpp,
    "dpp8": _move_by_eights,
    "permute-rows": _permute_rows,
    "swap-halves": _swap_halves,
    "ballot": _ballot,
    "inverse-ballot": _inverse_ballot,
    "ask": _ask,
    "cycles": _cycles,
    "real-time": _real_time,
    "opaque": _opaque,
    "gather": _permute,
    "scatter": _permute,
    "swizzle": _swizzle,
    "message": _send_message,
    "wave-size": _wave_size,
    "get-register": lambda site: site.emit("s_getreg_b32", site.results[0], site.immediate(0)),
    "pace": _pace,
    "trap": _trap,
    "debug-trap": _trap,
}
