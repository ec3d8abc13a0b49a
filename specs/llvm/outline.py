"""The top level of a printed module. Functions and globals stay text until a kernel needs them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from waveproof.specs.errors import Unsupported, refused
from waveproof.specs.llvm.datatypes import Type
from waveproof.specs.llvm.syntax import Attributes, Instruction, Operand, Parser, plain_name

NAME = r'(?:"[^"]*"|[-\w.$]+)'
_DEFINE = re.compile(rf'define ((?:"[^"]*"|[^"@])*)(@{NAME})(\(.*) \{{')
_DECLARE = re.compile(rf'declare (?:"[^"]*"|[^"@])*(@{NAME})(\(.*)')
_DEFINITION = re.compile(rf"(?:attributes |target )?([%@!#]?{NAME}) = (?:type |distinct )?")
_ENTRY_CONVENTION = re.compile(r"(?:^| )(amdgpu_kernel|spir_kernel|amdgpu_[vhlegpc]s) ")
_DISCARDABLE = ("private", "internal", "linkonce", "available_externally")
_CHOSEN = {
    "linkonce": "@{} is checked only where it is called, and as this module defines it",
    "linkonce_odr": "@{} is checked only where it is called",
    "weak": "a call of @{} is taken to reach this module's definition",
}
_ASSEMBLY = re.compile(r'\nmodule asm " *[^" ]')
_LABEL = re.compile(rf"{NAME}(?=:)")
_STRING_ATTRIBUTE = re.compile(r'("[^"]*")(?:=("[^"]*"))?')
_ATTACHMENTS = re.compile(r", ![-\w.]+ !\d+| #\d+")
_NODE_ITEM = re.compile(r'!"[^"]*"|[^\s,{}]+(?=,|\}$)')


class Parameter(NamedTuple):
    name: str
    type: Type
    attributes: Attributes


class Global(NamedTuple):
    """A variable's definition. `words` are its keywords, such as its linkage and `constant`."""

    space: int
    type: Type
    align: int
    words: frozenset[str]
    initializer: Operand | None


class Remarks(NamedTuple):
    """The words within a kernel's reach that the vocabulary calls `unknown` and `opaque`."""

    unknown: tuple[str, ...] = ()
    opaque: tuple[str, ...] = ()


class Survey(NamedTuple):
    """Remarks by kernel, and a note on each thing of the module that is left out."""

    kernels: dict[str, Remarks]
    notes: tuple[str, ...] = ()


@dataclass
class Function:
    """`prefix` is the text before its name, and `signature` the text after.

    In a module with no kernel and no shader, each exported function `is_callable`, and is judged.
    """

    name: str
    prefix: str
    signature: str
    lines: list[str]
    is_callable: bool = False

    @property
    def convention(self) -> str:
        """The calling convention of a kernel or a shader, and nothing for other functions."""
        found = _ENTRY_CONVENTION.search(self.prefix)
        return found[1] if found else ""

    @property
    def is_entry(self) -> bool:
        return self.is_callable or bool(self.convention)

    @property
    def is_exported(self) -> bool:
        return not self.prefix.startswith(_DISCARDABLE)

    @property
    def is_kernel(self) -> bool:
        return self.convention in ("amdgpu_kernel", "spir_kernel")

    def instructions(self) -> Iterator[tuple[str, str]]:
        """The label of each one's block, if that has one, and its text on one line."""
        label, lines = "", iter(self.lines)
        for line in lines:
            if line[:2] != "  ":
                if found := _LABEL.match(line):
                    label = "%" + found[0]
            elif line[2] != " ":  # Debug records are indented further.
                parts = [line]
                while line.startswith("  switch ") and not parts[-1].startswith("  ]"):
                    parts.append(next(lines))
                yield label, " ".join(part.strip() for part in parts)


def refusal(function: str, source: str, cause: Exception) -> Unsupported:
    shown = _ATTACHMENTS.sub("", source).strip()
    shown = shown if len(shown) <= 200 else shown[:200] + "..."
    return refused(f"in function {function}: `{shown}`", cause)


@contextmanager
def refusing_in(function: str, source: str) -> Iterator[None]:
    try:
        yield
    except Unsupported as cause:
        raise refusal(function, source, cause) from None


class Outline:
    """`definitions` holds the text of each type, global, attribute group and metadata node."""

    def __init__(self, text: str) -> None:
        self.functions: dict[str, Function] = {}
        self.definitions: dict[str, str] = {}
        self.declarations: dict[str, str] = {}  # the text after each one's name
        self.chip = ""  # if the triple named one
        self.is_tritons = False  # then its flags need not show all that may be fused
        self.has_assembly = bool(_ASSEMBLY.search(text))
        self.survey = Survey({})
        self.code_object_version: int | None = None  # if the user has asked for one
        lines = text.split("\n")
        at = 0
        while at < len(lines):
            if found := _DEFINE.fullmatch(lines[at]):
                end = lines.index("}", at)
                prefix, name, signature = found.groups()
                body = lines[at + 1 : end]
                self.functions[name] = Function(plain_name(name), prefix, signature, body)
                at = end
            elif found := _DECLARE.match(lines[at]):
                self.declarations[found[1]] = found[2]
            elif found := _DEFINITION.match(lines[at]):
                self.definitions[found[1]] = lines[at][found.end() :]
            at += 1
        self.triple = self.definitions.get("triple", "").strip('"')
        self.is_r600 = self.triple.startswith("r600")
        self.parser = Parser(self.definitions, self.is_r600)
        if not (self.is_r600 or any(each.is_entry for each in self.functions.values())):
            for function in self.functions.values():
                function.is_callable = function.is_exported

    def unjudged(self) -> list[str]:
        """Notes on the plain functions among whose definitions a linker may choose."""
        functions = self.functions.values()
        if not any(each.is_callable for each in functions):
            return []
        linkages = ((each.prefix.partition(" ")[0], each.name) for each in functions)
        return [_CHOSEN[word].format(name) for word, name in linkages if word in _CHOSEN]

    def node(self, name: str) -> list[str]:
        """The items of a metadata tuple, without their types. Strings lose their quotes."""
        items = _NODE_ITEM.findall(self.definitions.get(name, ""))
        return [plain_name(item) if item.startswith('!"') else item for item in items]

    def module_flag(self, name: str) -> str | None:
        flags = (self.node(flag) for flag in self.node("!llvm.module.flags"))
        return next((flag[2] for flag in flags if flag[1] == name), None)

    def header(
        self, function: Function
    ) -> tuple[list[Parameter], dict[str, str], dict[str, list[str]]]:
        """A function's parameters, string attributes and attached metadata."""
        parser = self.parser
        parser.start(function.signature[1:])
        parameters = []
        while not parser.accept(")"):
            type = parser.type()
            found = parser.attributes()
            parameters.append(Parameter(parser.next(), type, found))
            parser.accept(",")
        attributes, metadata = {"target-cpu": self.chip} if self.chip else {}, {}
        while token := parser.next():
            if token[0] == "#":
                for key, value in _STRING_ATTRIBUTE.findall(self.definitions[token]):
                    attributes[plain_name(key)] = plain_name(value) if value else ""
            elif token[0] == "!":
                metadata[token[1:]] = self.node(parser.next())
        if attributes.get("uniform-work-group-size") == "":  # Since LLVM 23 it has no value.
            attributes["uniform-work-group-size"] = "true"
        return parameters, attributes, metadata

    def blocks(
        self, function: Function, parameters: list[Parameter]
    ) -> dict[str, list[Instruction]]:
        """A function's instructions under the label of each block, the entry first."""
        # An entry without a label takes the number after the last unnamed parameter.
        entry = f"%{sum(parameter.name[1:].isdigit() for parameter in parameters)}"
        blocks: dict[str, list[Instruction]] = {}
        for label, line in function.instructions():
            try:
                blocks.setdefault(label or entry, []).append(self.parser.instruction(line))
            except Unsupported as cause:
                raise refusal(function.name, line, cause) from None
        return blocks

    def variable(self, name: str) -> Global:
        parser = self.parser
        parser.start(self.definitions.get(name, "alias"))
        space, words = 0, set[str]()
        while not words & {"global", "constant"}:
            if parser.peek() in ("alias", "ifunc"):
                raise Unsupported(f"{name} is a function or an alias, and has no address here")
            if parser.peek() == "addrspace":
                space = parser.address_space()
            else:
                words.add(parser.next())
        type = parser.type()
        initializer = None if words & {"external", "extern_weak"} else parser.value(type)
        align = type.align
        while token := parser.next():
            if token == "align":
                align = int(parser.next())
        return Global(space, type, align, frozenset(words), initializer)
