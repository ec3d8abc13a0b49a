"""Code for loads, stores, atomics, fences and barriers."""

from waveproof.backend.gcn.mir.machine import Op, copy, part, words
from waveproof.backend.gcn.mir.marks import ClobberableLoad
from waveproof.backend.gcn.rules.rule import Unit
from waveproof.backend.gcn.schedule.delays import SHORT_LATENCY, VECTOR_LATENCY
from waveproof.backend.gcn.select.builder import Value
from waveproof.backend.gcn.select.memory import addressing, merging
from waveproof.backend.gcn.select.memory.addressing import Address
from waveproof.backend.gcn.select.memory.atomics import atomic_name
from waveproof.backend.gcn.select.memory.carried import Carrier
from waveproof.backend.gcn.select.memory.merging import AccessGroup, Piece, Transfer
from waveproof.backend.gcn.select.values import Values, constant
from waveproof.backend.passes.aliasing import Aliasing, is_plain
from waveproof.specs.errors import Unsupported, refused
from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import M0, Operand, Register
from waveproof.specs.gcn.timing import memory_model
from waveproof.specs.ir.intrinsics import INTRINSICS
from waveproof.specs.ir.program import (
    Access,
    Atomic,
    Barrier,
    Fence,
    Load,
    Space,
    Statement,
    Store,
    Transposition,
    data_of,
)
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Covers

_PREFIX = {
    Space.FLAT: "flat",
    Space.GLOBAL: "global",
    Space.CONSTANT: "global",
    Space.LOCAL: "ds",
    Space.PRIVATE: "scratch",
    Space.BUFFER: "buffer",
}


def stored_terms(store: Store) -> list[Term]:
    """One for each piece, except that a 64-bit value stays whole."""
    if store.size == 8:
        return [store.value]
    sizes = merging.piece_sizes(store.size)
    return [T.extract(store.value, 8 * start, 8 * size) for start, size in sizes]


class MemorySelector:
    """Selects the code of memory statements. `scalar` holds the loads that the scalar unit does."""

    def __init__(
        self,
        values: Values,
        addresses: dict[Statement, Address],
        aliasing: Aliasing,
        scalar: set[Statement],
        carriers: dict[Statement, Carrier],
        merges: bool,
    ) -> None:
        self.values, self.function, self.graph = values, values.function, values.graph
        self.addresses, self.aliasing, self.scalar = addresses, aliasing, scalar
        self.carriers, self._merges = carriers, merges
        is_lax = hsa.allows_unaligned(self.graph.kernel, self.function.target)
        self._least_align = 1 if is_lax else 4
        self._carried = {*carriers, *(each.load for each in carriers.values())}
        self._transposed: dict[Statement, Register] = {}
        self._planned: dict[int, list[tuple[AccessGroup, Transfer, Register | None]]] = {}
        self._tails: dict[Access, Register] = {}

    def plan(self, block: int, statements: list[tuple[int, Statement]]) -> None:
        """Choose the instructions, and give the results their registers."""
        for _, each in statements:
            if isinstance(each, Transposition) and each in self.carriers:
                self._transposed[each] = self.function.new("v", len(each.results))
                for root, word in zip(each.results, words(self._transposed[each]), strict=True):
                    self.values.define(root, word)
        # Nothing merges with what is carried, or across it.
        statements = [(n, Statement(number=0) if s in self._carried else s) for n, s in statements]
        wanted = {s: self._used_bytes(s) for _, s in statements if isinstance(s, Load)}
        planned = self._planned[block] = []
        groups = merging.groups_of(
            statements, self.addresses, wanted, self.aliasing, self.scalar, self._merges
        )
        for group in groups:
            is_scalar = group.first in self.scalar
            for transfer in merging.transfers(group, is_scalar, self._least_align):
                loaded = None
                if isinstance(group.first, Load):
                    pieces = [piece for run in transfer for piece in run]
                    loaded = self._load_into("s" if is_scalar else "v", pieces, block)
                planned.append((group, transfer, loaded))
        for _, atomic in statements:
            if isinstance(atomic, Atomic) and self.graph.use_count(atomic.result):
                self.values.define(atomic.result, self.function.new("v", atomic.size // 4))

    def _used_bytes(self, load: Load) -> range:
        users = self.graph.users[load.result]
        whole = load.result in self.graph.outside_uses or not is_plain(load) or load.buffer
        if whole or any(user.op != "extract" for user in users):
            return range(load.size)
        first = min(user.value for user in users) // 32 * 4
        return range(first, max(user.value + user.width + 7 for user in users) // 8)

    def _load_into(self, file: str, pieces: list[Piece], block: int) -> Register:
        size = pieces[0].size
        loaded = self.function.new(file, -(-size * len(pieces) // 4))
        for at, piece in enumerate(pieces):
            if size == 4 or len(pieces) == 1:
                self._define(piece, part(loaded, at), block)
            else:
                self._cut_out(piece, part(loaded, size * at // 4), 8 * size * at % 32, block)
        return loaded

    def _cut_out(self, piece: Piece, word: Register, low: int, block: int) -> None:
        assert isinstance(piece.access, Load)
        root, builder = piece.access.result, self.values.builders[block]
        users, own = self.graph.users, self.function.new("v")
        wide = [user for user in users[root] if user.op in ("zext", "sext")]
        raised = T.shl(T.zext(root, 32), 16)  # as a `bfloat` is widened
        is_raised = (
            root.width == 16 and raised in users and self.graph.use_count(raised.args[0]) == 1
        )
        if not low and len(wide) <= is_raised:
            return self.values.define(root, word)
        if low and is_raised and self.graph.use_count(root) == 1:
            builder.add([builder.alu("v_and_b32", [own], [constant(0xFFFF0000), (word,)])])
            self.values.extended_roots.add(raised)  # so that no rule asks for the root
            return self.values.define(raised, own)
        name, extend = ("v_bfe_i32", "sext") if self._is_signed(root) else ("v_bfe_u32", "zext")
        builder.add([builder.alu(name, [own], [(word,), constant(low), constant(root.width)])])
        self.values.define_extended(root, own, extend)

    def _define(self, piece: Piece, register: Register, block: int) -> None:
        assert isinstance(piece.access, Load)
        root, size = piece.access.result, piece.access.size
        if size < 3:
            self.values.define_extended(root, register, "sext" if self._is_signed(root) else "zext")
        elif size % 4 < 3 or piece.size == 4:
            self.values.define(root, register, piece.start // 4)
        elif piece.size == 2:
            self._tails[piece.access] = register
        else:
            joined, builder = self.function.new("v"), self.values.builders[block]
            sources: list[Value] = [(register,), constant(16), (self._tails[piece.access],)]
            builder.add([builder.alu("v_lshl_or_b32", [joined], sources)])
            self.values.define(root, joined, piece.start // 4)

    def _is_signed(self, root: Term) -> bool:
        extensions = {user.op for user in self.graph.users[root]} & {"zext", "sext"}
        return extensions == {"sext"}

    def emit(self, block: int, statements: list[tuple[int, Statement]]) -> None:
        by_first: dict[Statement, list[Op]] = {}
        for group, transfer, loaded in self._planned.pop(block):
            op = self._transfer(group, transfer, loaded, block)
            if not is_plain(group.first):
                by_first.setdefault(group.first, []).append(op)
                continue
            pieces = [piece for run in transfer for piece in run]
            rank = (min if loaded else max)(piece.rank for piece in pieces)
            ops = self._fenced(group.first, [op]) if group.first.cache else [op]
            self._add(ops, rank, [piece.access for piece in pieces], block)
        for rank, statement in statements:
            if statement in self.carriers:
                self._carry(statement, rank, block)
            elif isinstance(statement, Atomic):
                by_first[statement] = self._atomic(statement, block)
            elif isinstance(statement, Barrier | Fence):
                by_first[statement] = self._barrier() if isinstance(statement, Barrier) else []
            if statement in by_first:
                self._add(self._fenced(statement, by_first[statement]), rank, [statement], block)

    def _barrier(self) -> list[Op]:
        first, *rest = self.function.target.chip.isa.barrier.instructions
        if not rest:
            return [self.function.op(first)]
        return [self.function.op(first, *constant(-1)), self.function.op(rest[0], -1)]

    def _carry(self, user: Statement, rank: int, block: int) -> None:
        load = self.carriers[user].load
        accesses: list[Statement] = [load]
        if isinstance(user, Transposition):
            ops = [self._transposed_read(user, load, block)]
        else:
            assert isinstance(user, Store)
            ops, accesses = self._load_to_lds(user, load, block), [user, load]
        ops[-1].covers = Covers(load.number), Covers(user.number, 0, 1)
        self._add(ops, rank, accesses, block)

    def _transposed_read(self, user: Transposition, load: Load, block: int) -> Op:
        name, target = INTRINSICS[user.name].instruction, self.function.target
        if opcodes.lookup(name, target) is None:
            place = f"in @{self.function.name}: {user.source}"
            raise refused(place, f"{target.chip.name} has no {name}")
        base, offset, _ = self.addresses[load]
        operands = self._operands(load, base, self._transposed[user], [], block)
        return self.function.op(name, *operands, offset=offset)

    def _load_to_lds(self, store: Store, load: Load, block: int) -> list[Op]:
        function, row = self.function, self.values.word(self.graph.operands[store][0], 0, block)
        ops = []
        if isinstance(row, Register) and row.file == "v":
            ops.append(function.op("v_readfirstlane_b32", shared := function.new("s"), row))
            row = shared
        ops.append(function.op("s_mov_b32", Register("s", M0), row))
        if load.buffer:
            place, modifiers = self._buffer(load, block)
            name = f"buffer_load_b{8 * load.size}"
            return [*ops, function.op(name, None, *place, **modifiers, lds=1)]
        operands = self._operands(load, self.addresses[load].base, None, [], block)
        name = f"global_load_lds_dwordx{load.size // 4}"
        return [*ops, function.op(name, *operands, **self._cache_bits(load))]

    def _add(self, ops: list[Op], rank: int, statements: list[Statement], block: int) -> None:
        bundle = self.values.builders[block].add(ops, rank)
        bundle.statements = tuple(dict.fromkeys(statements))
        first = statements[0]
        if isinstance(first, Access) and any(op.defs for op in ops):
            is_short = first in self.scalar or first.space == Space.LOCAL
            bundle.latency = SHORT_LATENCY if is_short else VECTOR_LATENCY

    def _fenced(self, statement: Statement, ops: list[Op]) -> list[Op]:
        target = self.function.target
        needs = memory_model.requirements(statement, target)

        def code(items: tuple[memory_model.Item, ...]) -> list[Op]:
            return [
                Op(each, 0) for item in items for each in memory_model.instructions(item, target)
            ]

        if isinstance(statement, Store):  # each of its pieces is a store to the chip
            return [each for op in ops for each in (*code(needs.before), op)] + code(needs.after)
        return code(needs.before) + ops + code(needs.after)

    def _cache_bits(self, access: Access) -> dict[str, int]:
        if is_plain(access) and not (access.nontemporal or access.cache):
            return {}
        return dict(memory_model.requirements(access, self.function.target).policy)

    def _transfer(
        self, group: AccessGroup, runs: Transfer, loaded: Register | None, block: int
    ) -> Op:
        access, first = group.first, runs[0][0]
        size = sum(piece.size for piece in runs[0])
        letter = "b"
        if isinstance(access, Load) and size < 4:
            root = first.access.result if isinstance(first.access, Load) else access.result
            letter = "i" if first.access.size < 3 and self._is_signed(root) else "u"
        verb, suffix = "load" if loaded else "store", f"{letter}{8 * size}"
        if word := None if loaded or size != 2 else self._word_above(first):
            data = [self.values.builders[block].register("v", self.values.of(word, block))]
            suffix = "b16_d16_hi" if access.space == Space.LOCAL else "d16_hi_b16"
        else:
            data = [] if loaded else [self._data(run, block) for run in runs]
        if access in self.scalar:
            op = self._scalar_load(group, suffix, loaded, first.offset, block)
        elif access.buffer:
            place, modifiers = self._buffer(access, block)
            op = self.function.op(f"buffer_{verb}_{suffix}", loaded or data[0], *place, **modifiers)
        elif len(runs) == 2:
            offsets = merging.pair_offsets(*runs)
            assert offsets is not None
            name = f"ds_{verb}_2addr_{'stride64_' * offsets[2]}{suffix}"
            operands = self._operands(access, group.base, loaded, data, block)
            op = self.function.op(name, *operands, offset0=offsets[0], offset1=offsets[1])
        else:
            name, offset = f"{_PREFIX[access.space]}_{verb}_{suffix}", first.offset
            if offset in addressing.offset_range(access.space, self.function.target):
                operands = self._operands(access, group.base, loaded, data, block)
            else:
                address, offset = (
                    self.values.derive(T.add(group.base, offset), block, Unit.VECTOR),
                    0,
                )
                operands = [loaded, address] if loaded else [address, *data]
                operands += [None] * (access.space not in (Space.LOCAL, Space.FLAT))
            op = self.function.op(name, *operands, offset=offset, **self._cache_bits(access))
        covers = (
            Covers(piece.access.number, run[0].offset - piece.offset + piece.start, index)
            for index, run in enumerate(runs)
            for piece in run
        )
        op.covers = tuple(dict.fromkeys(covers))
        # A load that may be replayed must not overwrite its own address.
        op.early = loaded is not None and self.function.target.has(Feature.XNACK)
        return op

    def _buffer(self, access: Access, block: int) -> tuple[list[Operand], dict[str, int]]:
        base, offset, _ = self.addresses[access]
        buffer = self.graph.operands[access][-len(access.buffer) :]
        operands, modifiers = addressing.buffer_operands(self.values, base, buffer, block)
        return operands, modifiers | {"offset": offset} | self._cache_bits(access)

    def _scalar_load(
        self, group: AccessGroup, suffix: str, loaded: Register | None, offset: int, block: int
    ) -> Op:
        operands = addressing.scalar_operands(self.values, group.base, block)
        op = self.function.op(f"s_load_{suffix}", loaded, *operands, offset=offset)
        if isinstance(group.first, Load) and not group.first.invariant:
            load = op.instruction
            return Op(ClobberableLoad(load.name, load.operands, load.modifiers), op.written)
        return op

    def _word_above(self, piece: Piece) -> Term | None:
        """The word whose high half is what a 16-bit store writes."""
        value = self.graph.operands[piece.access][1]
        if piece.access.size != 2 or value.op != "extract" or value.value % 32 != 16:
            return None
        source, low = value.args[0], value.value - 16
        return T.extract(source, low, 32) if low + 32 <= source.width else None

    def _data(self, run: list[Piece], block: int) -> Register:
        value = []
        for piece in run:
            _, *terms = self.graph.operands[piece.access]
            if piece.access.size == 8:
                value.append(self.values.word(terms[0], piece.start // 4, block))
            else:
                term = terms[piece.start // 4 + (piece.start % 4 > 0)]
                value.append(self.values.word(term, 0, block))
        return self.values.builders[block].register("v", tuple(value))

    def _operands(
        self, access: Access, base: Term, loaded: Register | None, data: list[Register], block: int
    ) -> list[Operand]:
        values = self.values
        results: list[Operand] = [loaded] if loaded else []
        if access.space in (Space.LOCAL, Space.FLAT):
            return [*results, values.builders[block].register("v", values.of(base, block)), *data]
        if access.space == Space.PRIVATE:
            vector, scalar = addressing.scratch_operands(values, base, block)
        else:
            vector, scalar = addressing.global_operands(values, base, block)
        return [*results, vector, *data, scalar]

    def _atomic(self, atomic: Atomic, block: int) -> list[Op]:
        function, builder = self.function, self.values.builders[block]
        held = self.values.registers.get(atomic.result)
        result = part(held[0], 0, len(held)) if held else None
        if atomic.space == Space.LOCAL and atomic.operation == "xchg":
            result = result or function.new("v", atomic.size // 4)
        if not (name := atomic_name(atomic, result is not None)):
            raise Unsupported(f"in @{function.name}: {atomic.source}: the chip has no such atomic")
        base, offset, _ = self.addresses[atomic]
        terms = self.graph.operands[atomic][1 : 1 + len(data_of(atomic))]
        given = [self.values.of(term, block) for term in terms]
        before: list[Op] = []
        after: list[Op] = []
        if atomic.space == Space.LOCAL:
            if opcodes.lookup(name, function.target) is None:
                name, given = name.replace("cmpstore", "cmpst"), given[::-1]
            data = [builder.register("v", value) for value in given]
            op = function.op(
                name, *self._operands(atomic, base, result, data, block), offset=offset
            )
        elif not atomic.buffer:
            data = [builder.register("v", sum(given, ()))]
            operands = [result, *self._operands(atomic, base, None, data, block)]
            modifiers = self._cache_bits(atomic) | {"glc": int(result is not None)}
            op = function.op(name, *operands, offset=offset, **modifiers)
        elif result is None:
            place, modifiers = self._buffer(atomic, block)
            op = function.op(name, builder.register("v", sum(given, ())), *place, **modifiers)
        else:  # the result takes the place of the data
            place, modifiers = self._buffer(atomic, block)
            both = function.new_fixed("v", sum(map(len, given)))
            instruction = function.op(name, both, *place, **modifiers | {"glc": 1}).instruction
            op = Op(instruction, 1, hidden=(both,))
            before += map(copy, words(both), sum(given, ()))
            after += map(copy, words(result), words(both))
        op.covers = (Covers(atomic.number),)
        op.early = function.target.has(Feature.XNACK) and not before
        return [*before, op, *after]
