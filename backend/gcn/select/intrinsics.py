"""Code for operations that reach across lanes or act on the wave."""

from collections.abc import Callable

from waveproof.backend.gcn.mir.machine import Op, Word, copy, words
from waveproof.backend.gcn.schedule.delays import SHORT_LATENCY
from waveproof.backend.gcn.select import inline_assembly
from waveproof.backend.gcn.select.matrix import select_product
from waveproof.backend.gcn.select.values import Values, word_count
from waveproof.specs.errors import Unsupported, refused
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import M0, Constant, Register
from waveproof.specs.ir.intrinsics import INTRINSICS
from waveproof.specs.ir.lanes import ALL_BANKS, ALL_ROWS, SWAPS, Dpp
from waveproof.specs.ir.program import Intrinsic, MatrixProduct, Statement
from waveproof.specs.witness import Covers

_SHADER_CYCLES = 29 | 19 << 11  # all 20 bits of that hardware register
_WIDE_CYCLES = tuple(number | 31 << 11 for number in (30, 29, 30))  # high, low and high again
_GET_REAL_TIME = 131  # a message
_TRAP, _DEBUG_TRAP = 2, 3
_GET_DOORBELL, _INTERRUPT = 128, 1  # messages
_DOORBELL_ID, _QUEUE_WAVE_ABORT, _FATAL_HALT = 0x3FF, 0x400, 5
_SAME_LANE = 0xE4  # quad_perm:[0,1,2,3]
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
    if any(term.width == 1 for term in intrinsic.args[:1]) and site.row.form != "lanes":
        raise site.refusal("an operand of type i1 is not supported here")
    try:
        _CODE[site.row.meaning](site)
    except inline_assembly.BadConstraint as error:
        raise site.refusal(str(error)) from None
    bundle = site.builder.add(site.ops, rank)
    bundle.statements = (intrinsic,)
    bundle.latency = (
        SHORT_LATENCY if site.row.meaning in ("pull", "push", "swizzle", "shuffle") else 0
    )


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
        return refused(f"in @{self.function.name}: {self.intrinsic.source}", cause)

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

    def carry_out(self, name: str, *operands: Word | int, **modifiers: int) -> Op:
        """The instruction that does the work of a collective."""
        self.emit(name, *operands, **modifiers)
        self.ops[-1].covers = (Covers(self.intrinsic.number),)
        return self.ops[-1]

    def word(self, index: int) -> Word:
        return self.args[index][0]


def _read_first(site: _Site) -> None:
    word = site.word(0)
    is_vector = isinstance(word, Register) and word.file == "v"
    site.carry_out("v_readfirstlane_b32" if is_vector else "s_mov_b32", site.results[0], word)


def _read_lane(site: _Site) -> None:
    lane = site.scalar(site.word(1))
    lane = Constant(lane.bits % 64) if isinstance(lane, Constant) else lane
    site.carry_out("v_readlane_b32", site.results[0], site.vector(site.word(0)), lane)


def _move(site: _Site, name: str, old: Word | None, *others: Word, **modifiers: int) -> Op:
    """A move of the first operand. It leaves any `old` word in the lanes that it skips."""
    result, source = site.results[0], site.vector(site.word(0))
    if old is None:
        return site.carry_out(name, result, source, *others, **modifiers)
    both = site.function.new_fixed("v")
    site.ops.append(copy(both, old))
    op = site.carry_out(name, both, source, *others, **modifiers)
    op.hidden = (both,)
    op.set_operands(op.instruction.operands)
    site.ops.append(copy(result, both))
    return op


def _update_dpp(site: _Site) -> None:
    dpp = Dpp(*map(site.immediate, range(2, 6)))
    old = None if dpp.always_writes else site.word(1)
    _move(site, "v_mov_b32", old, **dpp._asdict()).instruction.form = "dpp"


def _move_by_eights(site: _Site) -> None:
    move = opcodes.lookup("v_mov_b32", site.function.target)
    if move is None or "dpp8" not in move.forms:
        raise site.refusal(f"{site.function.target.chip.name} has no DPP8")
    _move(site, "v_mov_b32", None, dpp8=site.immediate(1)).instruction.form = "dpp8"


def _permute_rows(site: _Site) -> None:
    selectors = [site.builder.register("s", (site.scalar(site.word(at)),)) for at in (2, 3)]
    flags = site.immediate(4) | site.immediate(5) << 1
    _move(site, site.row.instruction, None if flags else site.word(1), *selectors, op_sel=flags)


def _swap_halves(site: _Site) -> None:
    if site.function.target.wave_size == 64 or not site.has("v_permlane64_b32"):
        _move(site, "v_permlane64_b32", None)
    else:  # In a wave of 32 lanes each reads itself, and that instruction does nothing.
        itself = Dpp(_SAME_LANE, ALL_ROWS, ALL_BANKS, bound_ctrl=1, fi=1)
        _move(site, "v_mov_b32", None, **itself._asdict()).instruction.form = "dpp"


def _swap_words(site: _Site) -> None:
    both = tuple(site.function.new_fixed("v") for _ in site.results)
    site.ops += (copy(register, site.word(n)) for n, register in enumerate(both))
    swap = site.op(site.row.instruction, *both, fi=site.immediate(2), bound_ctrl=site.immediate(3))
    op = Op(swap.instruction, len(both), hidden=both)
    op.covers = (Covers(site.intrinsic.number),)
    site.ops += (op, *map(copy, site.results, both))


def _opaque(site: _Site) -> None:
    sources = (site.builder.register("v", value) for value in site.args)
    site.emit(site.row.instruction, site.whole_result, *sources)
    site.ops[-1].early = True  # the sums of differences may not write over their sources


def _cycles(site: _Site) -> None:
    if site.function.target.has(Feature.SHADER_CYCLES):
        site.emit("s_getreg_b32", site.results[0], _SHADER_CYCLES)
        site.ops.append(copy(site.results[1], Constant(0)))
    elif site.function.target.has(Feature.WIDE_SHADER_CYCLES):
        # If the high word changes meanwhile, the low one was 0 at some moment.
        before, low = site.function.new("s"), site.function.new("s")
        for word, field in zip((before, low, site.results[1]), _WIDE_CYCLES, strict=True):
            site.emit("s_getreg_b32", word, field)
        site.emit("s_cmp_eq_u32", before, site.results[1])
        site.emit("s_cselect_b32", site.results[0], low, Constant(0))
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
    site.carry_out("s_and_b{mask}", lanes, function.exec, site.builder.register("s", site.args[0]))
    site.ops += map(copy, site.results, words(lanes))


def _permute(site: _Site) -> None:
    value, address = (site.vector(each[0]) for each in site.args)
    site.carry_out(site.row.instruction, site.results[0], address, value)


def _shuffle(site: _Site) -> None:
    target = site.function.target
    if target.wave_size == 64 and target.has(Feature.PERMUTES_32_LANES):
        raise site.refusal("no instruction of this chip reads any lane of a wave of 64")
    address = site.function.new("v")
    site.emit("v_lshlrev_b32", address, Constant(2), site.vector(site.word(1)))
    site.carry_out(site.row.instruction, site.results[0], address, site.vector(site.word(0)))


def _swizzle(site: _Site) -> None:
    _move(site, site.row.instruction, None, offset=site.immediate(1) & 0xFFFF)


def _send_message(site: _Site) -> None:
    site.emit("s_mov_b32", Register("s", M0), site.scalar(site.args[1][0]))
    site.emit(site.row.instruction, site.immediate(0))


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
    site.ops += inline_assembly.select(site.function, site.intrinsic, site.results, site.args)


_CODE: dict[str, Callable[[_Site], object]] = {
    "assembly": _assembly,
    "read-first": _read_first,
    "read-lane": _read_lane,
    "dpp": _update_dpp,
    "dpp8": _move_by_eights,
    "meet": lambda site: site.carry_out("s_nop", 0),
    "permute-row": _permute_rows,
    "permute-rows": _permute_rows,
    "swap-halves": _swap_halves,
    **dict.fromkeys(SWAPS, _swap_words),
    "ballot": _ballot,
    "ask": _ask,
    "cycles": _cycles,
    "real-time": _real_time,
    "opaque": _opaque,
    "pull": _permute,
    "push": _permute,
    "shuffle": _shuffle,
    "swizzle": _swizzle,
    "message": _send_message,
    "get-register": lambda site: site.emit("s_getreg_b32", site.results[0], site.immediate(0)),
    "pace": _pace,
    "trap": _trap,
    "debug-trap": _trap,
}
