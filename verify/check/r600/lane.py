"""One lane's registers as terms, and what each clause does to them and to memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import final

from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Barrier, Fence, Statement
from waveproof.specs.r600 import meaning, transfers
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.accesses import Place, Read, Write
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.encoding.listing import show_alu
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.words import words
from waveproof.specs.witness import KernelWitness
from waveproof.verify.check.refinement.equality import Prover
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.roots import Roots
from waveproof.verify.check.refinement.steps import Replay


class R600Guide:
    """Gives a walk the hints of a witness. They are all checked, so they need not be right."""

    def __init__(self, witness: KernelWitness) -> None:
        self._witness = witness

    def statement(self, address: int) -> int | None:
        """The number of the statement that the instruction at `address` carries out."""
        return next((each.statement for each in self._witness.covers.get(address, ())), None)

    def result(self, address: int) -> Term | None:
        """A simpler term for what the instruction computes."""
        return next((each.term for each in self._witness.results.get(address, ())), None)


@dataclass
class LaneContext:
    """What all lanes of one proof share.

    `private` are the registers of private memory, which only its statements may touch.
    """

    chip: Chip
    guide: R600Guide
    prover: Prover
    roots: Roots
    replay: Replay
    private: range


def is_optional(statement: Statement) -> bool:
    return isinstance(statement, Read) and not statement.volatile and not statement.ordering


@final
class R600Lane:
    """One lane's state within a block.

    `registers` has keys 4 * register + channel. `open` has the block's statements that may still
    be carried out, by number, and `earlier` what each must follow.
    """

    def __init__(
        self,
        context: LaneContext,
        registers: Mapping[int, Term],
        earlier: Mapping[Statement, Sequence[Statement]],
    ) -> None:
        self.context, self.earlier = context, earlier
        self.registers = dict(registers)
        self.open = {statement.number: statement for statement in earlier}
        self._previous: dict[int, Term] = {}
        self._queue: deque[Term] = deque()
        self._index: Term | None = None

    def fork(self) -> R600Lane:
        """Between clauses, where nothing else lives on."""
        other = R600Lane(self.context, self.registers, {})
        other.earlier, other.open = self.earlier, dict(self.open)
        return other

    def register(self, register: int, channel: int, address: int) -> Term:
        key = self._key(register, channel, address)
        if key not in self.registers:
            self.registers[key] = self.context.roots.junk(32)
        return self.registers[key]

    def _key(self, register: int, channel: int, address: int) -> int:
        if register in self.context.private:
            raise Failure(
                "private", f"T{register} is private memory, and is used as a register", address
            )
        return 4 * register + channel

    def statement_at(self, address: int) -> Statement | None:
        if (number := self.context.guide.statement(address)) is None:
            return None
        if number not in self.open:
            message = "its statement is not of this block, or was carried out or overtaken already"
            raise Failure("order", message, address)
        return self.open[number]

    def _carry_out(self, statements: Sequence[Statement], address: int) -> None:
        """All at once. A plain load that one of them overtakes can then no longer be made."""
        for statement in statements:
            for other in self.earlier[statement]:
                if other.number in self.open and (other in statements or not is_optional(other)):
                    raise Failure("order", f"it overtakes `{other.source}`", address)
                self.open.pop(other.number, None)
        for statement in statements:
            if self.open.pop(statement.number, None) is None:
                raise Failure("order", "two instructions carry out one statement", address)
        self.context.prover.counts["memory accesses"] += len(statements)

    def _match(self, found: Sequence[Term], wanted: Sequence[Term], address: int) -> None:
        """The low bits of machine operands against the IR's."""
        if len(found) != len(wanted):
            raise Failure("memory", "it moves another number of words than the IR does", address)
        for operand, term in zip(found, map(self.context.replay.normal, wanted), strict=True):
            if not self.context.prover.equal(T.extract(operand, 0, term.width), term):
                raise Failure("memory", f"{operand} was not shown to be {term}", address)

    def wait(self, address: int) -> None:
        if isinstance(fence := self.statement_at(address), Fence):
            self._carry_out([fence], address)

    def fetched_address(self, fetch: P.Fetch) -> Term:
        base = self.register(fetch.source.select, fetch.source.channel, fetch.address)
        return T.add(base, fetch.offset)

    def fetch(self, fetch: P.Fetch) -> bool:
        """Returns whether it reads memory that an export may write."""
        read, at = self.statement_at(fetch.address), fetch.address
        place = self.fetched_address(fetch)
        if not isinstance(read, Read) or (read.place.value, read.size) != (
            fetch.buffer,
            fetch.size,
        ):
            raise _unmatched(at)
        self._match([place], [read.address], at)
        self._carry_out([read], at)
        self._receive(fetch, read.result)
        return read.place in (Place.GLOBAL, Place.RETURNED) and not read.invariant

    def _receive(self, fetch: P.Fetch, value: Term) -> None:
        for channel, word in fetched_words(fetch, value).items():
            self.registers[self._key(fetch.register, channel, fetch.address)] = word

    def export(self, export: P.Export, address: int) -> None:
        write = self.statement_at(address)
        kind, channels, returns = transfers.global_transfer(export, self.context.chip)
        if not isinstance(write, Write) or not export.acknowledged:
            raise _unmatched(address)
        if (write.place, write.name, write.returns) != (Place.GLOBAL, kind, returns):
            raise _unmatched(address)
        channels += (transfers.RETURN_CHANNEL,) * returns
        data = [self.register(export.register, channel, address) for channel in channels]
        self._match([self.register(export.index, 0, address), *data], write.args, address)
        self._carry_out([write], address)

    def alu_clause(self, clause: P.AluClause) -> Term | None:
        """The test that a lane must pass to stay active, if there is one."""
        self._previous, self._queue, self._index, test = {}, deque(), None, None
        for group in clause.groups:
            if test is not None:
                raise Failure("control", "a group follows its clause's test", group.address)
            test = self._group(group, clause.locks)
        return test

    def _group(self, group: P.Group, locks: Sequence[P.Lock]) -> Term | None:
        body = group.instructions
        addresses = range(group.address, group.address + P.WORD * len(body), P.WORD)
        statements = [self.statement_at(address) for address in addresses]
        inputs_ = []
        for instruction, statement, at in zip(body, statements, addresses, strict=True):
            if (
                instruction.predicate
                or instruction.updates_mask > instruction.opcode.sets_predicate
            ):
                raise Failure("control", "its use of the predicate is not modelled", at)
            values = [self._source(s, group, locks, statement, at) for s in instruction.sources]
            inputs_.append(list(map(meaning.modified, instruction.sources, values)))
        if any(source.select == P.QUEUE_POP for i in body for source in i.sources):
            self._queue.popleft()
        # A group reads all of its registers before it writes any.
        made = [statement for statement in statements if statement is not None]
        reads = [s for s in made if isinstance(s, Read) and s.place is Place.PRIVATE]
        for together in (reads, [statement for statement in made if statement not in reads]):
            self._carry_out(together, group.address)

        results, test, index = {}, None, self._index
        slots = P.slots(body, self.context.chip)
        for instruction, statement, at, operands, slot in zip(
            body, statements, addresses, inputs_, slots, strict=True
        ):
            if instruction.opcode.form == "lds":
                self._local(instruction, operands, statement, at)
                continue
            results[slot] = self._hinted(meaning.result(instruction, operands), instruction, at)
            self._write(instruction, results[slot], statement, at)
            if instruction.opcode.name == "MOVA_INT":
                # On Cayman the destination names the register that it loads, and 0 is AR.
                index = None if instruction.register or instruction.channel else results[slot]
            if instruction.updates_mask:
                test = meaning.passes(instruction, operands)
        self._previous, self._index = results, index
        return test

    def _source(
        self,
        source: P.Source,
        group: P.Group,
        locks: Sequence[P.Lock],
        statement: Statement | None,
        address: int,
    ) -> Term:
        select, channel = source.select, source.channel
        if select < P.REGISTERS:
            if not source.relative and select not in self.context.private:
                return self.register(select, channel, address)
            if not isinstance(statement, Read) or not _is_private(statement, channel):
                raise _unmatched(address)
            self._match([self._row(source, address)], [statement.address], address)
            return statement.result
        return other_operand(source, group, locks, self._previous, self._queue, address)

    def _row(self, place: P.Source, address: int) -> Term:
        if not place.relative:
            return T.const(place.select, 32)
        if self._index is None:
            raise Failure("value", "AR has no defined value", address)
        return T.add(self._index, place.select)

    def _hinted(self, value: Term, instruction: P.Alu, address: int) -> Term:
        """The guide's term in place of the machine's, so that terms stay those of the IR."""
        if (term := self.context.guide.result(address)) is not None:
            if term.width > 32 or not self.context.prover.equal(
                T.extract(value, 0, term.width), term
            ):
                message = f"`{show_alu(instruction)}` gives {value}, not shown to be {term}"
                raise Failure("value", message, address)
            return padded(term, self.context.roots)
        return value

    def _write(
        self, instruction: P.Alu, value: Term, statement: Statement | None, address: int
    ) -> None:
        if (instruction.opcode.name == "GROUP_BARRIER") != isinstance(statement, Barrier):
            raise _unmatched(address)
        place = P.Source(instruction.register, instruction.channel, instruction.relative)
        if isinstance(statement, Write):
            if not instruction.writes or not _is_private(statement, place.channel):
                raise _unmatched(address)
            self._match([self._row(place, address), value], statement.args, address)
        elif (instruction.writes and place.relative) or not _needs_no_write(statement):
            raise _unmatched(address)
        elif instruction.writes:
            self.registers[self._key(place.select, place.channel, address)] = value

    def _local(
        self, instruction: P.Alu, operands: Sequence[Term], statement: Statement | None, at: int
    ) -> None:
        kind, size, is_signed = transfers.local_transfer(instruction.opcode)
        if not isinstance(statement, Read | Write) or statement.place is not Place.LOCAL:
            raise _unmatched(at)
        if isinstance(statement, Read):
            name, wanted, results = "load", [statement.address], [statement.result]
        else:
            name, wanted, results = statement.name, [*statement.args], [*statement.results]
        if (name, statement.size) != (kind, size):
            raise _unmatched(at)
        self._match(operands, wanted, at)
        if instruction.opcode.queues_result:
            old = results[0] if results else self.context.roots.junk(32)
            self._queue.append(T.resize(old, 32, is_signed))


def other_operand(
    source: P.Source,
    group: P.Group,
    locks: Sequence[P.Lock],
    previous: Mapping[int, Term],
    queue: Sequence[Term],
    address: int,
) -> Term:
    """One that is no register. `previous` has the last group's results, by slot."""
    select, channel = source.select, source.channel
    if source.window is not None and locks[source.window].buffer == 0:
        line, within = locks[source.window].line, select - P.WINDOW_BASES[source.window]
        return inputs.segment_word("kernarg", 16 * (P.LINE_SIZE * line + within) + 4 * channel)
    found = meaning.FIXED_SOURCES.get(select)
    if select == P.LITERAL:
        found = T.const(group.literals[channel], 32)
    elif select in (P.PREVIOUS_VECTOR, P.PREVIOUS_TRANS):
        found = previous.get(channel if select == P.PREVIOUS_VECTOR else P.TRANS)
    elif select in (P.QUEUE_PEEK, P.QUEUE_POP) and queue:
        found = queue[0]
    if found is None:
        raise Failure("value", f"operand {select} has no defined value", address)
    return found


def fetched_words(fetch: P.Fetch, value: Term) -> dict[int, Term]:
    """What each channel gets of the bytes that were read."""
    chosen = {channel: word for channel, word in enumerate(fetch.selects) if word != P.MASKED}
    if any(word >= len(words(value)) for word in chosen.values()):
        raise Failure("memory", "it selects a word that it does not fetch", fetch.address)
    return {channel: T.zext(words(value)[word], 32) for channel, word in chosen.items()}


def padded(term: Term, roots: Roots) -> Term:
    """A register of which only the low bits are known."""
    return term if term.width == 32 else T.concat(term, roots.junk(32 - term.width))


def _is_private(statement: Read | Write, channel: int) -> bool:
    return statement.place is Place.PRIVATE and statement.channel == channel


def _needs_no_write(statement: Statement | None) -> bool:
    """Whether an ordinary ALU instruction can carry it out."""
    if isinstance(statement, Read):
        return statement.place is Place.PRIVATE
    return statement is None or isinstance(statement, Barrier)


def _unmatched(address: int) -> Failure:
    return Failure("memory", "what it does to memory matches no statement of the IR", address)
