"""Find the address that a jump or a call takes from registers.

It knows the ways in which compilers build one: from `s_getpc_b64` and constants, or from a
relocated word, and then copied or kept in a lane of a VGPR. A call is taken to preserve whatever
its caller goes on to use. The object may be loaded anywhere, so a plain number is no address, and
an addition counts only together with its carry.
"""

import operator
from collections.abc import Container, Mapping
from typing import NamedTuple

from waveproof.specs.gcn.isa.instruction import SCC, Constant, Instruction, Operand, Register
from waveproof.specs.gcn.timing.footprint import Footprint, register_bits
from waveproof.specs.objects.model import CodeObject

_WORD = (1 << 32) - 1
_DEEPEST_CHAIN = 64
_LONGEST_ARM = 4
# The instructions that move each word of an address, and in which direction.
_LOW_STEPS, _HIGH_STEPS = {"s_add_u32": 1, "s_sub_u32": -1}, {"s_addc_u32": 1, "s_subb_u32": -1}
_CARRIES = {1: "carry", -1: "borrow"}
_COMPARES = {"s_cmp_ge_i32": operator.ge, "s_cmp_lt_i32": operator.lt}
_TAKEN_AT = {"s_cbranch_scc0": 0, "s_cbranch_scc1": 1}


class _Storage(NamedTuple):
    """One 32-bit register, or one lane of a VGPR."""

    register: Register
    lane: Operand = None


class _Value(NamedTuple):
    """A `number`; the `low` or `high` word of an address in the image; or the `carry` or
    `borrow` out of moving such a low word by `addend`.
    """

    kind: str
    number: int
    addend: int = 0


def _signed(word: int) -> int:
    return word - (word >> 31 << 32)


def _word_of(address: int, word: int) -> _Value:
    return _Value("high", address % (1 << 64)) if word else _Value("low", address & _WORD)


_CARRY = _Storage(Register("s", SCC))


class AddressFinder:
    """Finds the goals of jumps through registers.

    `entries` are where functions start. Nothing is known there.
    """

    def __init__(
        self,
        code: Mapping[int, Footprint],
        successors: Mapping[int, tuple[int, ...]],
        entries: Container[int],
        loaded: CodeObject,
    ) -> None:
        self.code = code
        self.successors = successors
        self.entries = entries
        self.relocated = dict(loaded.relocations)
        self.predecessors: dict[int, list[int]] = {}
        for address, following in successors.items():
            for successor in following:
                self.predecessors.setdefault(successor, []).append(address)
        self.values: dict[tuple[int, _Storage], _Value | None] = {}
        self.depth = 0

    def pair_before(self, address: int, pair: Operand) -> int | None:
        low, high = self._source(address, pair, 0), self._source(address, pair, 1)
        if high is None or high.kind != "high" or low != _word_of(high.number, 0):
            return None
        return high.number

    def _source(self, address: int, operand: Operand, word: int = 0) -> _Value | None:
        if isinstance(operand, Constant):
            return _Value("number", operand.bits >> 32 * word & _WORD)
        if isinstance(operand, Register) and operand.file == "s":
            return self._before(address, _Storage(Register("s", operand.first + word)))
        return None

    def _before(self, address: int, place: _Storage) -> _Value | None:
        """The value that every path to `address` leaves in `place`."""
        if (address, place) not in self.values:
            self.values[address, place] = None  # which is the answer if it depends on itself
            writers = self._writers(address, place) if self.depth < _DEEPEST_CHAIN else []
            self.depth += 1
            found = {self._written(self.code[writer].instruction, place) for writer in writers}
            self.depth -= 1
            self.values[address, place] = found.pop() if len(found) == 1 else None
        return self.values[address, place]

    def _writers(self, address: int, place: _Storage) -> list[int]:
        """The last instruction to write `place` on each path, or none if some path has none."""
        bit = register_bits([place.register])
        writers, seen, stack = [], set(), [address]
        while stack:
            later = stack.pop()
            if later in self.entries:
                return []
            for earlier in self.predecessors.get(later, ()):
                if earlier in seen:
                    continue
                seen.add(earlier)
                use = self.code[earlier]
                if use.writes & bit and not _writes_another_lane(use.instruction, place):
                    writers.append(earlier)
                else:
                    stack.append(earlier)
        return writers

    def _written(self, instruction: Instruction, place: _Storage) -> _Value | None:
        address, operands = instruction.address, instruction.operands
        destination = operands[0] if operands else None
        if not isinstance(destination, Register):
            return None
        if instruction.name in _LOW_STEPS or instruction.name in _HIGH_STEPS:
            return self._sum(instruction, place)
        if place == _CARRY:
            return self._compared(instruction)
        word = place.register.first - destination.first
        match instruction.name:
            case "s_getpc_b64":
                return _word_of(address + instruction.size, word)
            case "s_mov_b32" | "s_mov_b64":
                return self._source(address, operands[1], word)
            case "s_sext_i32_i16":  # it completes an address of 48 bits
                value = self._source(address, operands[1])
                return value if value and value.kind == "high" else None
            case "s_add_i32":
                return self._sum_of_numbers(instruction)
            case "s_abs_i32" if numbers := self._numbers(address, operands[1:]):
                return _Value("number", abs(_signed(numbers[0])))
            case "v_writelane_b32" if operands[2] == place.lane:
                return self._source(address, operands[1])
            case "v_readlane_b32" if isinstance(operands[2], Constant):
                assert isinstance(operands[1], Register)
                return self._before(address, _Storage(operands[1], operands[2]))
            case "s_load_b64" if not isinstance(operands[2], Register):
                base = self.pair_before(address, operands[1])
                offset = instruction.modifiers.get("offset", 0)
                stored = None if base is None else self.relocated.get(base + offset)
                return None if stored is None else _word_of(stored, word)
        return None

    def _numbers(self, address: int, operands: tuple[Operand, ...]) -> list[int] | None:
        values = [self._source(address, each) for each in operands]
        numbers = [value.number for value in values if value and value.kind == "number"]
        return numbers if len(numbers) == len(values) else None

    def _sum_of_numbers(self, instruction: Instruction) -> _Value | None:
        numbers = self._numbers(instruction.address, instruction.operands[1:])
        return _Value("number", sum(numbers) & _WORD) if numbers else None

    def _compared(self, instruction: Instruction) -> _Value | None:
        compare = _COMPARES.get(instruction.name)
        numbers = compare and self._numbers(instruction.address, instruction.operands)
        return _Value("number", compare(*map(_signed, numbers))) if compare and numbers else None

    def _sum(self, instruction: Instruction, place: _Storage) -> _Value | None:
        name = instruction.name
        sources = [self._source(instruction.address, each) for each in instruction.operands[1:]]
        numbers = {value.kind: value.number for value in sources if value}
        sign = (_LOW_STEPS | _HIGH_STEPS)[name]
        if sign < 0 and (sources[1] is None or sources[1].kind != "number"):
            return None
        if name in _LOW_STEPS:
            if numbers.keys() != {"low", "number"}:
                return self._sum_of_numbers(instruction) if sign > 0 and place != _CARRY else None
            if place == _CARRY:
                return _Value(_CARRIES[sign], numbers["low"], numbers["number"])
            return _word_of(numbers["low"] + sign * numbers["number"], 0)
        if numbers.keys() != {"high", "number"} or place == _CARRY:
            return None
        carry = self._before(instruction.address, _CARRY)
        if carry is None or carry[:2] != (_CARRIES[sign], numbers["high"] & _WORD):
            return None
        return _word_of(numbers["high"] + sign * (carry.addend + (numbers["number"] << 32)), 1)

    def is_passed_by(self, jump: int) -> bool:
        """Whether a branch on the sign of a constant never takes the arm that ends in `jump`.

        Tensile's long branches have an arm for each direction.
        """
        address = jump
        for _ in range(_LONGEST_ARM):
            if address in self.entries or len(self.predecessors.get(address, ())) != 1:
                return False
            (earlier,) = self.predecessors[address]
            branch, following = self.code[earlier].instruction, self.successors[earlier]
            if branch.name in _TAKEN_AT and len(set(following)) == 2:
                scc = self._before(earlier, _CARRY)
                if scc is None or scc.kind != "number":
                    return False
                return (scc.number == _TAKEN_AT[branch.name]) != (address == following[0])
            address = earlier
        return False


def _writes_another_lane(instruction: Instruction, place: _Storage) -> bool:
    if instruction.name != "v_writelane_b32":
        return False
    return isinstance(instruction.operands[2], Constant) and instruction.operands[2] != place.lane
