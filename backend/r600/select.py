"""Legal terms and statements to operations, block by block.

Only what is needed gets a rule, so a term that the rules of all its users cover is not computed.
"""

from __future__ import annotations

import itertools

from waveproof.backend.passes.graph import Graph, is_removable
from waveproof.backend.r600 import machine as M
from waveproof.backend.r600 import matching
from waveproof.backend.r600.machine import Code, From, Op, Operand, Value, literal, use
from waveproof.backend.r600.rules import Call, Expression, op
from waveproof.backend.r600.structure import RETURN, Structure
from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Barrier, Phi, Statement
from waveproof.specs.r600 import abi, opcodes, program
from waveproof.specs.r600.accesses import Place, Read, Write, dependencies
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.group_rules import PAIRED_CONSTANTS
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.words import words

_SELECTORS = {abi.ENGINE_ID: program.ENGINE, abi.WAVE_SLOT_ID: program.WAVE_SLOT}
_ENTRY = {term.args[0] if term.args else term: place for place, term in abi.ENTRY_STATE.items()}
_MAX_OFFSET = 1 << 16


def held(term: Term) -> Term:
    """What is known of a register that was computed for `term`."""
    return T.sext(term, 32) if term.width == 1 else term


def _root_of(term: Term) -> Term | None:
    """The root of which `term` is a whole word."""
    if term.op == "extract" and term.args[0].op == "var" and term.value % 32 == 0:
        root = term.args[0]
        return root if term.width == min(32, root.width - term.value) else None
    return term if term.op == "var" else None


class Selection:
    """Each block's operations. `edges` has the variables that it writes as it ends, with values."""

    def __init__(
        self, graph: Graph, structure: Structure, chip: Chip, known: KnownBits, private: range
    ) -> None:
        self.graph, self.chip = graph, chip
        self._structure, self._known, self._private_rows = structure, known, private
        self._numbers = itertools.count()
        self.blocks = [Code() for _ in graph.kernel.blocks]
        self.edges: list[list[tuple[Value, Operand]]] = [[] for _ in self.blocks]
        self.phis: dict[Value, int] = {}
        self.next = self.value(is_variable=True)
        self._operands: dict[Term, Operand] = {}
        self._chosen: dict[Term, Expression] = {}
        self._phi_words: list[tuple[Value, Phi, int]] = []
        self._needed: set[Statement] = set()
        self._shared: dict[tuple[object, ...], Value] = {}

        tests = {block: self._test(block, target) for block, target in structure.tests.items()}
        nexts = {b: e for b in range(len(self.blocks)) if (e := self._next(b)) is not None}
        self._choose([*tests.values(), *nexts.values()])
        for term in graph.terms:
            if term in self._chosen:
                self._compute(term)
        for block in range(len(self.blocks)):
            self._statements(block)
        for variable, phi, word in self._phi_words:
            for source, values in graph.incoming[phi].items():
                self.edges[source].append((variable, self._operands[values[word]]))
        for block, expression in nexts.items():
            self.edges[block].append((self.next, self._emit(expression, block)))
        for block, test in tests.items():
            self.blocks[block].test = self._alu(test.opcode, self._arguments(test, block), block)

    def value(self, term: Term | None = None, **traits: object) -> Value:
        return Value(next(self._numbers), term, **traits)  # type: ignore[arg-type]

    def _test(self, block: int, target: int) -> Call:
        """The PRED_SET that holds in the lanes which go to `target`."""
        condition = self.graph.conditions[block]
        is_inverse = target != self.graph.kernel.blocks[block].successors[0]
        if T.is_not(condition):
            condition, is_inverse = condition.args[0], not is_inverse
        tested: Expression = condition
        if condition.op in ("eq", "ult", "slt", "fcmp"):
            wanted = T.not_(condition) if is_inverse else condition
            tested, is_inverse = matching.select(wanted, self.chip, self._known), False
            assert isinstance(tested, Call)
            if tested.opcode.startswith("SET"):
                return Call(f"PRED_{tested.opcode.removesuffix('_DX10')}", tested.args)
            if tested.opcode == "NOT_INT":
                tested, is_inverse = tested.args[0], True
        return op("PRED_SETE_INT" if is_inverse else "PRED_SETNE_INT", tested, 0)

    def _next(self, block: int) -> Expression | None:
        targets = self.graph.kernel.blocks[block].successors or (RETURN,)
        told = [target for target in targets if (block, target) in self._structure.announced]
        if len(told) == 2:
            return op("CNDE_INT", self.graph.conditions[block], told[1], told[0])
        return told[0] if told else None

    def _choose(self, expressions: list[Expression]) -> None:
        work = [leaf for expression in expressions for leaf in matching.leaves(expression)]
        for statement in self.graph.operands:
            if not is_removable(statement):
                work += self._need(statement)
        for term in work:
            if term in self._operands or term in self._chosen:
                continue
            if term.op == "const":
                self._operands[term] = literal(held(term).value)
            elif (root := _root_of(term)) is not None:
                work += self._root_word(root, term)
            else:
                is_free = term.op == "zext" and self._is_extended(term.args[0])
                chosen = term.args[0] if is_free else matching.select(term, self.chip, self._known)
                self._chosen[term] = chosen
                work += matching.leaves(chosen)

    def _is_extended(self, term: Term) -> bool:
        """Whether it is a root that has zeros above it."""
        is_phi = isinstance(self.graph.definitions.get(term), Phi)
        return term.op == "var" and term.width > 1 and not is_phi

    def _need(self, statement: Statement) -> list[Term]:
        self._needed.add(statement)
        if _is_fetch(statement):
            return [_fetch_address(self.graph.operands[statement][0])[0]]
        return self.graph.operands[statement]

    def _root_word(self, root: Term, word: Term) -> list[Term]:
        """Gives the word a place, and returns what its definition needs."""
        definition = self.graph.definitions.get(root)
        if isinstance(definition, Phi):
            variable, number = self.value(held(word), is_variable=True), words(root).index(word)
            self._operands[word], self.phis[variable] = use(variable), self.graph.block[root]
            self._phi_words.append((variable, definition, number))
            return [values[number] for values in self.graph.incoming[definition].values()]
        if definition is None:
            self._operands[word] = self._input(root)
            return []
        self._operands[word] = use(self.value(T.zext(word, 32)))
        return [] if definition in self._needed else self._need(definition)

    def _input(self, root: Term) -> Operand:
        if root in _SELECTORS:
            return Operand(From.SELECTOR, number=_SELECTORS[root])
        if root in _ENTRY:
            register, channel = divmod(_ENTRY[root], 4)
            return use(self.value(T.zext(root, 32), register=register, channel=channel))
        segment, offset = inputs.segment_place(root) or ("", 0)
        if segment != "kernarg":
            raise Unsupported(f"R600 chips have no {root.name}")
        if offset >= abi.MAX_ARGUMENT_BYTES:
            raise Unsupported(f"the arguments take more than {abi.MAX_ARGUMENT_BYTES} bytes")
        return Operand(From.ARGUMENT, number=offset // 4)

    def _compute(self, term: Term) -> None:
        chosen, block = self._chosen[term], self.graph.block[term]
        if not isinstance(chosen, Call):
            self._operands[term] = self._emit(chosen, block)
            return
        result = self.value(held(term))
        made = self._alu(chosen.opcode, self._arguments(chosen, block), block, result)
        made.is_hinted, made.rank = True, self.graph.rank(term, block)
        self._operands[term] = use(result)

    def _emit(self, expression: Expression, block: int) -> Operand:
        if isinstance(expression, Call):
            return self._temporary(expression.opcode, self._arguments(expression, block), block)
        return literal(expression) if isinstance(expression, int) else self._operands[expression]

    def _arguments(self, call: Call, block: int) -> list[Operand]:
        operands = []
        for position, arg in enumerate(call.args):
            if isinstance(arg, Term):
                term, negate, absolute = matching.without_modifiers(call, position, arg)
                operand = self._operands[term]
                if negate or absolute:
                    operand = operand._replace(negate=negate, absolute=absolute)
                operands.append(operand)
            else:
                operands.append(self._emit(arg, block))
        return operands

    def _temporary(
        self, opcode: str, operands: list[Operand], block: int, channel: int | None = None
    ) -> Operand:
        key = (block, opcode, channel, *operands)
        if key not in self._shared:
            self._shared[key] = self.value(channel=channel)
            self._alu(opcode, operands, block, self._shared[key]).is_copy = channel is not None
        return use(self._shared[key])

    def _alu(
        self, opcode: str, operands: list[Operand], block: int, result: Value | None = None
    ) -> Op:
        pairs = {o.number // PAIRED_CONSTANTS.channels for o in operands if o.kind is From.ARGUMENT}
        if len(pairs) > PAIRED_CONSTANTS.ports:
            plain = operands[2]._replace(negate=False)
            operands[2] = self._in_register(plain, block)._replace(negate=operands[2].negate)
        made = Op(opcode, operands, [result] if result else [])
        self.blocks[block].ops.append(made)
        return made

    def _in_register(self, operand: Operand, block: int) -> Operand:
        return operand if operand.kind is From.VALUE else self._temporary("MOV", [operand], block)

    def _statements(self, block: int) -> None:
        statements = self.graph.kernel.blocks[block].statements
        earlier = dependencies(statements)
        made: dict[Statement, Op] = {}
        for rank, statement in enumerate(statements):
            if statement not in self._needed:
                continue
            new = made[statement] = self._statement(statement, block)
            new.statement, new.rank = statement, rank
            for other in earlier[statement]:
                if other in made:
                    # A group reads all of its registers before it writes any.
                    may_share = isinstance(other, Read) and other.place is Place.PRIVATE
                    (new.not_before if may_share else new.after).append(made[other])

    def _statement(self, statement: Statement, block: int) -> Op:
        terms = self.graph.operands[statement]
        if isinstance(statement, Read):
            found = (self._operands.get(word) for word in words(statement.result))
            results = [operand and operand.value for operand in found]
            if _is_fetch(statement):
                base, offset = _fetch_address(terms[0])
                address = self._in_register(self._operands[base], block)
                return self._other(Op(M.FETCH, [address], results, offset=offset), block)
            if statement.place is Place.PRIVATE:
                source = self._private(terms[0], statement.channel, block)
                return self._alu("MOV", [source], block, results[0])
            name = opcodes.LDS_LOADS[statement.size]
            return self._local(name, [self._operands[terms[0]]], results[0], block)
        if not isinstance(statement, Write):
            return self._other(Op(M.BARRIER if isinstance(statement, Barrier) else M.FENCE), block)
        operands = [self._operands[term] for term in terms]
        if statement.place is Place.GLOBAL:
            return self._export(statement, operands, block)
        if statement.place is Place.PRIVATE:
            made = self._alu("MOV", operands[1:], block)
            made.target = self._private(terms[0], statement.channel, block)
            return made
        if statement.name == "store":
            return self._local(opcodes.LDS_STORES[statement.size], operands, None, block)
        name = opcodes.ATOMICS[statement.name][1] + "_RET" * len(statement.results)
        old = self._operands.get(statement.results[0]) if statement.results else None
        return self._local(name, operands, old and old.value, block)

    def _other(self, made: Op, block: int) -> Op:
        self.blocks[block].ops.append(made)
        return made

    def _private(self, row: Term, channel: int, block: int) -> Operand:
        if row.op == "const" and row.value in self._private_rows:
            return Operand(From.PRIVATE, number=row.value, channel=channel)
        index = self._in_register(self._operands[row], block)
        return Operand(From.PRIVATE, index.value, channel=channel)

    def _local(self, name: str, operands: list[Operand], result: Value | None, block: int) -> Op:
        made = self._alu(name, operands, block)
        if opcodes.OPCODES[name].queues_result:
            queue = Operand(From.SELECTOR, number=program.QUEUE_POP)
            made.pop = self._alu("MOV", [queue], block, result)
            made.pop.after.append(made)
        return made

    def _export(self, write: Write, operands: list[Operand], block: int) -> Op:
        """An export takes its data from fixed channels of one register."""
        index, *data = operands
        channels = dict(enumerate(data))
        if write.name != "store":
            slot = {1: data.pop()} if write.returns else {}
            if write.name == "merge":
                channels = {0: data[0], 3: data[1]}
            elif write.name == "cmpxchg":
                # On Cayman Mesa has the expected value in z and LLVM in w, so both get it.
                places = (2, 3) if self.chip.has("store_dword") else (3,)
                channels = {0: data[1], **slot, **dict.fromkeys(places, data[0])}
            else:
                channels = {0: data[0], **slot}
        sent = [self._temporary("MOV", [index], block, channel=0)]
        if len(channels) == 1:
            sent.append(self._temporary("MOV", [channels[0]], block, channel=0))
        else:
            partners = [self.value(channel=channel) for channel in channels]
            for partner, operand in zip(partners, channels.values(), strict=True):
                partner.partners = partners
                self._alu("MOV", [operand], block, partner).is_copy = True
            sent += map(use, partners)
        return self._other(Op(M.EXPORT, sent), block)


def _is_fetch(statement: Statement) -> bool:
    return isinstance(statement, Read) and statement.place not in (Place.LOCAL, Place.PRIVATE)


def _fetch_address(address: Term) -> tuple[Term, int]:
    base, offset = T.split_offset(address)
    return (base, offset) if 0 <= offset < _MAX_OFFSET else (address, 0)
