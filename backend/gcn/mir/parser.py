"""Reads machine code from the text of `printer.py`. A comment runs from `;` to the line's end."""

import re
from collections.abc import Callable
from functools import partial

from waveproof.backend.gcn.mir.machine import (
    VIRTUAL,
    Bundle,
    Function,
    MachineBlock,
    Op,
    words,
)
from waveproof.backend.gcn.mir.marks import ClobberableLoad
from waveproof.backend.gcn.mir.printer import MARKS, SETTINGS
from waveproof.specs.errors import Error
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Constant, Instruction, Operand, Register

_REGISTER = re.compile(r"(%?)([sva])(?:(\d{1,7})|\[(\d{1,7}):(\d{1,7})\])(?:@(\d+))?")
_FIELD = re.compile(r"!.*|[a-z]\w*:.*")
_WIDEST = 256


def parse(text: str, target: Target) -> tuple[Function, dict[int, int]]:
    """The function, and the register that each unit got, if the text says."""
    parser = _Parser(Function("", target))
    for number, line in enumerate(text.splitlines(), 1):
        parser.at(number, partial(parser.line, line.partition(";")[0].replace(", ", " ").split()))
    for number, link in parser.links:
        parser.at(number, link)
    return parser.function, parser.registers


def _fields(tokens: list[str], known: tuple[str, ...]) -> dict[str, str]:
    fields = dict(token.partition(":")[::2] for token in tokens)
    for key in fields.keys() - known:
        raise ValueError(f"'{key}' means nothing here")
    return fields


class _Parser:
    """Builds a function line by line. `links` resolve what may name a later block or bundle."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.registers: dict[int, int] = {}
        self.links: list[tuple[int, Callable[[], None]]] = []
        self._blocks: dict[str, MachineBlock] = {}
        self._bundles: dict[str, Bundle] = {}
        self._ops: list[Op] | None = None  # where the next op goes
        self._number = 0

    def at(self, number: int, step: Callable[[], None]) -> None:
        self._number = number
        try:
            step()
        except ValueError as error:
            raise Error(f"line {number}: {error}") from None
        except KeyError as error:
            raise Error(f"line {number}: nothing is called {error}") from None

    def line(self, tokens: list[str]) -> None:
        match tokens:
            case []:
                pass
            case ["function", name, *rest]:
                self.function.name = name
                for key, value in _fields(rest, SETTINGS).items():
                    setattr(self.function, key, int(value))
            case ["tuple", name, *rest]:
                self._tuple(self._register(name), _fields(rest, ("pinned", *MARKS)))
            case ["block", label, *rest]:
                self._block(label, _fields(rest, ("source", "depth", "lanes", "target", "stops")))
            case _ if self._ops is None:
                raise ValueError("expected `function`, `tuple` or `block`")
            case ["opening" | "closing" as part]:
                self._ops = getattr(self.function.blocks[-1], part)
            case ["bundle", name, *rest]:
                self._bundle(name, _fields(rest, ("rank", "latency", "after")))
            case _:
                self._ops.append(self._op(tokens))

    def _tuple(self, whole: Register, fields: dict[str, str]) -> None:
        function, units = self.function, [word.first for word in words(whole)]
        function.tuple_of.update(dict.fromkeys(units, whole))
        if "pinned" in fields:
            function.pinned[whole.first] = int(fields["pinned"])
        for mark in fields.keys() & MARKS:
            marked = units if mark in ("parked", "variable") else units[:1]
            getattr(function, MARKS[mark]).update(marked)

    def _block(self, label: str, fields: dict[str, str]) -> None:
        if label in self._blocks:
            raise ValueError(f"there is already a block {label}")
        source = int(fields["source"]) if "source" in fields else None
        block = self._blocks[label] = MachineBlock(label, source, int(fields.get("depth", 0)))
        block.falls_through = "stops" not in fields
        self.function.blocks.append(block)
        # Ops under no heading are in order already, and the scheduler leaves an opening so.
        self._ops, self._bundles = block.opening, {}

        def link() -> None:
            block.target = self._blocks[fields["target"]] if "target" in fields else None
            block.lane_successors = [self._blocks[name] for name in _names(fields, "lanes")]

        self.links.append((self._number, link))

    def _bundle(self, name: str, fields: dict[str, str]) -> None:
        rank = fields.get("rank")
        place = None if rank is None else float(rank) if "." in rank else int(rank)
        bundle, bundles = Bundle([], place, latency=int(fields.get("latency", 0))), self._bundles
        self.function.blocks[-1].bundles.append(bundle)
        bundles[name], self._ops = bundle, bundle.ops

        def link() -> None:
            bundle.after = [bundles[earlier] for earlier in _names(fields, "after")]

        self.links.append((self._number, link))

    def _op(self, tokens: list[str]) -> Op:
        written = tokens.index("=") if "=" in tokens else 0
        name, *rest = tokens[written + bool(written) :]
        given = tokens[:written] + [token for token in rest if not _FIELD.fullmatch(token)]
        pairs = [token.split(":", 1) for token in rest if token[0] != "!" and token not in given]
        marks = [token for token in rest if token[0] == "!"]
        notes = _fields(marks, ("!early", "!spill", "!clobberable", "!reads"))
        kind = ClobberableLoad if "!clobberable" in notes else Instruction
        instruction = kind(name, tuple(map(self._operand, given)), {k: int(v) for k, v in pairs})
        hidden = notes["!reads"].split("+") if "!reads" in notes else ()
        op = Op(instruction, written, tuple(map(self._register, hidden)))
        op.early, op.is_move = "!early" in notes, op.is_move or "!spill" in notes
        return op

    def _operand(self, text: str) -> Operand:
        if text == "off":
            return None
        if text.startswith(("0x", "lit(")):
            return Constant(int(text.removeprefix("lit(").removesuffix(")"), 16), text[0] == "l")
        return int(text) if text.lstrip("-").isdigit() else self._register(text)

    def _register(self, text: str) -> Register:
        found = _REGISTER.fullmatch(text)
        if not found:
            raise ValueError(f"'{text}' is not an operand")
        virtual, file, single, low, high, got = found.groups()
        first = int(single or low)
        size = int(high or first) - first + 1
        if not 1 <= size <= _WIDEST or (not virtual and first + size > VIRTUAL):
            raise ValueError(f"there is no register {text}")
        register = Register(file, first + VIRTUAL * bool(virtual), size)
        for at, word in enumerate(words(register) if virtual else ()):
            self.function.tuple_of.setdefault(word.first, word)
            self.function.next_unit = max(self.function.next_unit, word.first + 1)
            if got and self.registers.setdefault(word.first, int(got) + at) != int(got) + at:
                raise ValueError(f"{text} has another register elsewhere")
        return register


def _names(fields: dict[str, str], key: str) -> list[str]:
    return fields[key].split(",") if key in fields else []
