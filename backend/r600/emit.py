"""Scheduled and allocated blocks to control instructions, with the hints for the checker."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from waveproof.backend.r600 import machine as M
from waveproof.backend.r600 import structure as S
from waveproof.backend.r600.machine import AluRun, Code, From, Op, Operand, Placed, Value
from waveproof.backend.r600.schedule.group import INLINE_SELECTORS, WINDOW_WORDS
from waveproof.specs.errors import Unsupported
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.accesses import Place, Read, Write
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.encoding.encode import encode
from waveproof.specs.r600.opcodes import ATOMICS, OPCODES
from waveproof.specs.witness import Covers, Cut, Holds, KernelWitness, Location

_LINES = P.WINDOW_SIZE // P.LINE_SIZE
_CACHED, _CACHELESS = "MEM_RAT", "MEM_RAT_CACHELESS"


def _source(value: Value | None) -> P.Source:
    assert value is not None
    home = value.root()
    assert home.register is not None and home.channel is not None
    return P.Source(home.register, home.channel)


def _path(op: Op) -> str:
    assert isinstance(op.statement, Write)
    return _CACHELESS if op.statement.name == "store" else _CACHED


class Emitter:
    def __init__(self, blocks: Sequence[Code], chip: Chip, next_block: Value) -> None:
        self._blocks, self._chip, self._next = blocks, chip, next_block
        self.program: list[P.Control] = []
        self._stack_elements = 0
        self._pushes = 0
        self._breaks: list[list[P.Branch]] = []  # of each open loop
        self._writing: set[str] = set()  # the paths by which an export may still be under way
        self.shortest: list[P.AluClause] = []
        self._starts: dict[int, int] = {}
        self._in_groups: list[tuple[Op, P.Group, int]] = []
        self._in_fetches: list[tuple[Op, P.Fetch]] = []
        self._in_controls: list[tuple[Op, int]] = []

    def run(self, body: Sequence[S.Node]) -> bytes:
        self._nodes(body)
        is_named = self._chip.has("end_instruction")
        self.program.append(P.Branch("CF_END" if is_named else "NOP", ends=not is_named))
        return encode(self.program, self._chip)

    def stack_entries(self) -> int:
        entries = -(-self._stack_elements // P.ENTRY_ELEMENTS)
        if entries > P.MAX_STACK_ENTRIES:
            raise Unsupported(
                f"it needs {entries} stack entries; the limit is {P.MAX_STACK_ENTRIES}"
            )
        return entries

    def add_hints(self, witness: KernelWitness) -> None:
        for block, index in self._starts.items():
            places = ((_source(value), value.term) for value in self._blocks[block].live_in)
            holds = (Holds(Location("r", 4 * s.select + s.channel), t) for s, t in places if t)
            if block:
                witness.cuts.append(Cut(P.WORD * index, block, tuple(holds)))
        addresses = [(op, group.address + P.WORD * n) for op, group, n in self._in_groups]
        addresses += [(op, fetch.address) for op, fetch in self._in_fetches]
        addresses += [(op, P.WORD * index) for op, index in self._in_controls]
        for op, address in addresses:
            if op.statement is not None:
                witness.covers[address] = (Covers(op.statement.number),)
            if op.is_hinted and op.results[0] and op.results[0].term:
                witness.results[address] = (Holds(Location("result", 0), op.results[0].term),)

    def _branch(self, name: str, target: int = 0, pops: int = 0) -> P.Branch:
        self.program.append(branch := P.Branch(name, target, pops))
        return branch

    def _note_depth(self) -> None:
        elements = self._pushes + self._chip.loop_elements * len(self._breaks)
        self._stack_elements = max(self._stack_elements, elements + self._chip.stack_reserve)

    def _nodes(self, nodes: Iterable[S.Node]) -> None:
        for node in nodes:
            match node:
                case int():
                    self._block(node)
                case S.Branch():
                    self._if(node)
                case S.Repeat():
                    self._loop(node)
                case S.Break():
                    self._breaks[-1].append(self._branch("LOOP_BREAK"))

    def _if(self, node: S.Branch) -> None:
        if node.guard is not None:
            test = Op("PRED_SETE_INT", [M.use(self._next), M.literal(node.guard)])
            self._clause(AluRun([[Placed(test, (0,), 0, 0, (None, None))]]))
        chip, clause = self._chip, self.program.pop()
        if chip.has("push_bug") or (chip.has("loop_push_bug") and len(self._breaks) > 1):
            self._branch("PUSH", len(self.program) + 1)
        else:
            clause.name = "ALU_PUSH_BEFORE"
        self.program.append(clause)
        self._pushes += 1
        self._note_depth()
        skip, before = self._branch("JUMP"), set(self._writing)
        self._nodes(node.then)
        if node.otherwise:
            skip.target = len(self.program)
            skip = self._branch("ELSE")
            before, self._writing = self._writing, before
            self._nodes(node.otherwise)
        self._writing |= before
        self._branch("POP", len(self.program) + 1, 1)
        skip.target, skip.pops = len(self.program), 1
        self._pushes -= 1

    def _loop(self, node: S.Repeat) -> None:
        start = self._branch("LOOP_START_DX10")
        first, writing = len(self.program), self._writing | self._paths(node.body)
        self._breaks.append([])
        self._note_depth()
        self._writing = set(writing)
        self._nodes(node.body)
        self._writing = writing
        for leaving in self._breaks.pop():
            leaving.target = len(self.program)
        self._branch("END_LOOP", first)
        start.target = len(self.program)

    def _paths(self, nodes: Iterable[S.Node]) -> set[str]:
        paths = set()
        for node in nodes:
            match node:
                case int():
                    paths |= {_path(op) for op in self._blocks[node].ops if op.name == M.EXPORT}
                case S.Branch():
                    paths |= self._paths(node.then + node.otherwise)
                case S.Repeat():
                    paths |= self._paths(node.body)
        return paths

    def _block(self, block: int) -> None:
        start = self._starts[block] = len(self.program)
        for step in self._blocks[block].steps:
            if isinstance(step, AluRun):
                self._clause(step)
            elif step.name == M.FETCH:
                self._fetch(step, may_join=len(self.program) > start)
            elif step.name == M.EXPORT:
                self._export(step)
            elif step.name == M.BARRIER:
                self._wait(self._writing)
                self._clause(AluRun([[Placed(step, (0,), 0, 0, ())]]))
            else:
                self._in_controls.append((step, len(self.program)))
                self._wait(True)

    def _wait(self, is_needed: object) -> None:
        if is_needed:
            self._branch("WAIT_ACK")
            self._writing = set()

    def _fetch(self, op: Op, may_join: bool) -> None:
        read = op.statement
        assert isinstance(read, Read) and isinstance(read.place.value, int)
        self._wait(
            read.place in (Place.GLOBAL, Place.RETURNED) and not read.invariant and self._writing
        )
        address, register, selects = _source(op.operands[0].value), 0, [P.MASKED] * 4
        for word, value in enumerate(op.results):
            if value is not None:
                register, channel, *_ = _source(value)
                selects[channel] = word
        fetch = P.Fetch(read.place.value, address, op.offset, read.size, register, tuple(selects))
        clause = self.program[-1] if may_join else None
        if (
            not isinstance(clause, P.FetchClause)
            or len(clause.fetches) == P.MAX_FETCHES
            or any(other.register == address.select for other in clause.fetches)
        ):
            self.program.append(clause := P.FetchClause("TEX", []))
        clause.fetches.append(fetch)
        self._in_fetches.append((op, fetch))

    def _export(self, op: Op) -> None:
        write, path = op.statement, _path(op)
        assert isinstance(write, Write)
        index, *data = (_source(operand.value) for operand in op.operands)
        self._wait(self._writing - {path})
        mask = 0b1111
        if write.name == "store":
            operation = "STORE_DWORD" if self._chip.has("store_dword") else "STORE_RAW"
            mask = (1 << len(data)) - 1
        elif write.name == "merge":
            operation = "MSKOR"
        else:
            operation = ATOMICS[write.name][0] + "_RTN" * write.returns
        self._in_controls.append((op, len(self.program)))
        self.program.append(P.Export(path, operation, data[0].select, index.select, mask, True))
        self._writing.add(path)

    def _clause(self, run: AluRun) -> None:
        groups = []
        for members in run.groups:
            groups.append(group := P.Group([]))
            copies = [(slot, placed) for placed in members for slot in placed.slots]
            for slot, placed in sorted(copies, key=lambda copy: copy[0]):
                is_main = slot in (P.TRANS, placed.channel)
                if is_main:
                    self._in_groups.append((placed.op, group, len(group.instructions)))
                group.instructions.append(_instruction(placed, slot, group.literals, run.windows))
        locks = [P.Lock(0, _LINES * window, _LINES) for window in run.windows] + [P.Lock()] * 2
        self.program.append(clause := P.AluClause("ALU", groups, tuple(locks[:2])))
        self.shortest += [clause] * run.is_shortest


def _instruction(placed: Placed, slot: int, literals: list[int], windows: list[int]) -> P.Alu:
    op = placed.op
    opcode = OPCODES[op.name]
    channel = placed.channel if slot == P.TRANS else slot
    sources = tuple(
        _operand(operand, forwarded, literals, windows)
        for operand, forwarded in zip(op.operands, placed.forwarded, strict=True)
    )
    target = None
    if op.target is not None:
        target = _operand(op.target, None, literals, windows)
    elif op.results and op.results[0] and op.results[0].in_register:
        target = _source(op.results[0])
    if target is None or channel != placed.channel:
        updates = opcode.sets_predicate
        return P.Alu(
            opcode,
            sources,
            channel=channel,
            swizzle=placed.swizzle,
            updates_mask=updates,
            updates_predicate=updates,
        )
    return P.Alu(opcode, sources, target.select, channel, True, target.relative, placed.swizzle)


def _operand(
    operand: Operand, forwarded: int | None, literals: list[int], windows: list[int]
) -> P.Source:
    kind, value, number, channel, negate, absolute = operand
    if forwarded is not None:
        select = P.PREVIOUS_TRANS if forwarded == P.TRANS else P.PREVIOUS_VECTOR
        channel = forwarded % P.TRANS
    elif kind is From.VALUE:
        select, channel, *_ = _source(value)
    elif kind is From.ARGUMENT:
        window, word = divmod(number, WINDOW_WORDS)
        select, channel = P.WINDOW_BASES[windows.index(window)] + word // 4, word % 4
    elif kind is not From.LITERAL:
        select = number
    elif number in INLINE_SELECTORS:
        select = INLINE_SELECTORS[number]
    else:
        if number not in literals:
            literals.append(number)
        select, channel = P.LITERAL, literals.index(number)
    return P.Source(select, channel, kind is From.PRIVATE and value is not None, negate, absolute)
