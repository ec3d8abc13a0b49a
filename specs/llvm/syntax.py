"""Types, attributes, operands and instructions, as LLVM prints them.

The text has passed LLVM's verifier and printer, so this is no general parser.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from waveproof.specs.errors import Unsupported
from waveproof.specs.llvm import datatypes
from waveproof.specs.llvm.datatypes import Type

_TOKEN = re.compile(r'[%@!c]?"[^"]*"|[%@!#]?[-\w.$+]+|\S')
_INTEGER_TYPE = re.compile(r"i\d+")
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


BINARY = words("add sub mul udiv sdiv urem srem shl lshr ashr and or xor fadd fsub fmul fdiv frem")
CASTS = words(
    "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp"
    " ptrtoint ptrtoaddr inttoptr bitcast addrspacecast"
)
_FLAGS = words(
    "nuw nsw nusw exact disjoint nneg samesign inbounds atomic volatile weak"
    " nnan ninf nsz arcp contract afn reassoc fast"
)
_EXPRESSIONS = BINARY | CASTS | words("getelementptr extractelement insertelement shufflevector")
_OTHER_TYPES = words("fp128 x86_fp80 ppc_fp128 x86_amx target opaque")
_NOT_ATTRIBUTES = (
    _EXPRESSIONS
    | _OTHER_TYPES
    | words("void half bfloat float double ptr label metadata token asm blockaddress")
    | words("true false null none undef poison zeroinitializer splat")
)
_NO_FLAGS: frozenset[str] = frozenset()

Attributes = dict[str, list[str]]  # each with the tokens of its argument


def unquote(token: str) -> bytes:
    """The bytes of a string or a name, without its sigil, quotes and escapes."""
    text = token[token.index('"') + 1 : -1] if token[-1] == '"' else token[1:]
    return _ESCAPE.sub(lambda m: m[1] if m[1] == b"\\" else bytes([int(m[1], 16)]), text.encode())


def plain_name(token: str) -> str:
    return unquote(token).decode(errors="backslashreplace")


def _is_attribute(token: str) -> bool:
    is_word = token[:1].isalpha() and token[-1] != '"'
    return is_word and token not in _NOT_ATTRIBUTES and not _INTEGER_TYPE.fullmatch(token)


class Operand(NamedTuple):
    """`text` is a name, a literal, or one of `aggregate`, `splat` and `expression`."""

    type: Type
    text: str
    elements: tuple[Operand, ...] = ()
    expression: Instruction | None = None


@dataclass(slots=True, eq=False)
class Instruction:
    """`word` is the predicate, callee or atomic operation. `labels` are targets or predecessors.

    `pointee` is the type that an `alloca` holds or a `getelementptr` steps over.
    """

    opcode: str
    type: Type
    operands: list[Operand]
    flags: frozenset[str] = _NO_FLAGS
    word: str = ""
    result: str = ""
    source: str = ""
    pointee: Type | None = None
    labels: tuple[str, ...] = ()
    indices: tuple[int, ...] = ()
    align: int = 1
    attributes: tuple[Attributes, ...] = ()  # of a call's result, and then of each argument
    orderings: tuple[str, ...] = ()
    scope: str = ""
    assembly: tuple[str, ...] = ()
    metadata: dict[str, str] = field(default_factory=dict)

    @property
    def has_bfloat(self) -> bool:
        return self.type.has_bfloat or any(each.type.has_bfloat for each in self.operands)


class Parser:
    """Reads one line at a time. `definitions` has the text of each named type of the module."""

    def __init__(self, definitions: dict[str, str], is_r600: bool) -> None:
        self.definitions = definitions
        self.is_r600 = is_r600
        self.tokens: list[str] = []
        self.at = 0
        self.known = {name: Type(name) for name in ("void", "label", "metadata", "token")}
        for name, width in (("half", 16), ("float", 32), ("double", 64)):
            self.known[name] = datatypes.scalar_type("float", width)
        self.known["bfloat"] = datatypes.scalar_type("bfloat", 16)
        self.void = self.known["void"]
        self.truth = self.known["i1"] = datatypes.scalar_type("int", 1)
        self.pointers: dict[int, Type] = {}
        self.vectors: dict[tuple[int, Type], Type] = {}

    def start(self, line: str) -> None:
        self.tokens = _TOKEN.findall(line)
        self.tokens.append("")
        self.at = 0

    def peek(self) -> str:
        return self.tokens[self.at]

    def next(self) -> str:
        self.at += 1
        return self.tokens[self.at - 1]

    def accept(self, token: str) -> bool:
        if self.tokens[self.at] == token:
            self.at += 1
            return True
        return False

    def group(self) -> list[str]:
        """The tokens inside the parentheses that follow, if any do."""
        if not self.accept("("):
            return []
        first, depth = self.at, 1
        while depth:
            depth += {"(": 1, ")": -1}.get(self.next(), 0)
        return self.tokens[first : self.at - 1]

    def address_space(self) -> int:
        return int(self.group()[0]) if self.accept("addrspace") else 0

    def pointer(self, space: int) -> Type:
        if space not in self.pointers:
            self.pointers[space] = datatypes.pointer_type(space, self.is_r600)
        return self.pointers[space]

    def vector(self, count: int, element: Type) -> Type:
        if (count, element) not in self.vectors:
            self.vectors[count, element] = datatypes.vector_type(count, element)
        return self.vectors[count, element]

    def type(self) -> Type:
        token = self.next()
        known = self.known.get(token)
        if known is not None:
            return known
        if token == "ptr":
            return self.pointer(self.address_space())
        if token == "{" or (token == "<" and self.accept("{")):
            members = []
            while not self.accept("}"):
                members.append(self.type())
                self.accept(",")
            return datatypes.struct_type(members, token == "<" and self.accept(">"))
        if token in ("<", "[") and self.peek().isdigit():
            count = int(self.next())
            self.at += 1
            element = self.type()
            self.at += 1
            return (
                self.vector(count, element)
                if token == "<"
                else datatypes.array_type(count, element)
            )
        if token in self.definitions:
            self.known[token] = self.type_of(self.definitions[token])
        elif _INTEGER_TYPE.fullmatch(token):
            self.known[token] = datatypes.scalar_type("int", int(token[1:]))
        else:
            name = "scalable vector" if token == "<" else token
            raise Unsupported(f"the type {name} is not supported")
        return self.known[token]

    def type_of(self, text: str) -> Type:
        """Read a type from other text, without losing the place in this line."""
        place = self.tokens, self.at
        self.start(text)
        found = self.type()
        self.tokens, self.at = place
        return found

    def attributes(self) -> Attributes:
        """The attributes that come before a type or a value."""
        found: Attributes = {}
        while True:
            token = self.tokens[self.at]
            if token[:1] == '"':
                self.at += 3 if self.tokens[self.at + 1] == "=" else 1
            elif _is_attribute(token):
                self.at += 1
                found[token] = [self.next()] if token in ("align", "cc") else self.group()
                if token == "range":
                    found[token] = found[token][1::2]
            else:
                return found

    def operand(self) -> Operand:
        return self.value(self.type())

    def value(self, type: Type) -> Operand:
        token = self.next()
        if token[0] == "%":
            return Operand(type, token)
        if token in ("<", "[", "{"):
            packed = token == "<" and self.accept("{")
            elements = self.operands() if self.peek() not in ("]", "}") else []
            self.at += 2 if packed else 1
            return Operand(type, "aggregate", tuple(elements))
        if token == "splat":
            self.at += 1
            element = self.operand()
            self.at += 1
            return Operand(type, "splat", (element,))
        if token in _EXPRESSIONS:
            flags = self.flags()
            if self.accept("inrange"):
                self.group()
            self.at += 1
            if token in BINARY:
                expression = Instruction(token, type, self.operands())
            else:
                expression = _FORMS[token](self, token)
            expression.flags = flags
            self.at += 1
            return Operand(type, "expression", (), expression)
        return Operand(type, token)

    def operands(self) -> list[Operand]:
        """Typed operands, up to an alignment, an index or the end of the list."""
        found = [self.operand()]
        while self.tokens[self.at] == ",":
            following = self.tokens[self.at + 1]
            if following in ("align", "addrspace") or following.isdigit():
                break
            self.at += 1
            found.append(self.operand())
        return found

    def flags(self) -> frozenset[str]:
        first = self.at
        while self.tokens[self.at] in _FLAGS:
            self.at += 1
        return frozenset(self.tokens[first : self.at]) if self.at > first else _NO_FLAGS

    def instruction(self, line: str) -> Instruction:
        self.start(line)
        tokens, metadata, result = self.tokens, {}, ""
        while len(tokens) > 3 and tokens[-2][0] == "!" and tokens[-4] == ",":
            metadata[tokens[-3]] = tokens[-2]
            del tokens[-4:-1]
        if tokens[1] == "=":
            result, self.at = tokens[0], 2
        opcode = self.next()
        if opcode in ("tail", "musttail", "notail"):
            opcode = self.next()
        if opcode not in _FORMS:
            raise Unsupported(f"{opcode} is not supported")
        flags = self.flags()
        parsed = _FORMS[opcode](self, opcode)
        parsed.flags, parsed.result, parsed.source, parsed.metadata = flags, result, line, metadata
        return parsed


def _binary(parser: Parser, opcode: str) -> Instruction:
    first = parser.operand()
    parser.at += 1
    return Instruction(opcode, first.type, [first, parser.value(first.type)])


def _compare(parser: Parser, opcode: str) -> Instruction:
    predicate = parser.next()
    parsed = _binary(parser, opcode)
    parsed.word = predicate
    is_vector = parsed.type.kind == "vector"
    parsed.type = parser.vector(parsed.type.count, parser.truth) if is_vector else parser.truth
    return parsed


def _cast(parser: Parser, opcode: str) -> Instruction:
    operand = parser.operand()
    parser.at += 1
    return Instruction(opcode, parser.type(), [operand])


def _listed(parser: Parser, opcode: str) -> Instruction:
    operands = parser.operands()
    indices = []
    while parser.accept(","):
        indices.append(int(parser.next()))
    type = operands[1 if opcode == "select" else 0].type
    if opcode == "extractelement":
        type = type.scalar
    elif opcode == "shufflevector":
        type = parser.vector(operands[2].type.count, type.scalar)
    elif opcode == "extractvalue":
        for index in indices:
            type = type.member(index)
    return Instruction(opcode, type, operands, indices=tuple(indices))


def _getelementptr(parser: Parser, opcode: str) -> Instruction:
    pointee = parser.type()
    parser.at += 1
    operands = parser.operands()
    type = operands[0].type
    for operand in operands:
        if operand.type.kind == "vector":
            type = parser.vector(operand.type.count, type.scalar)
    return Instruction(opcode, type, operands, pointee=pointee)


def _phi(parser: Parser, opcode: str) -> Instruction:
    type = parser.type()
    operands, labels = [], []
    while parser.accept("["):
        operands.append(parser.value(type))
        labels.append(parser.tokens[parser.at + 1])
        parser.at += 3
        parser.accept(",")
    return Instruction(opcode, type, operands, labels=tuple(labels))


def _terminator(parser: Parser, opcode: str) -> Instruction:
    operands, labels = [], []
    while parser.peek():
        if parser.accept("label"):
            labels.append(parser.next())
        elif parser.peek() in (",", "[", "]", "void"):
            parser.at += 1
        else:
            operands.append(parser.operand())
    return Instruction(opcode, parser.void, operands, labels=tuple(labels))


def _alloca(parser: Parser, opcode: str) -> Instruction:
    parsed = Instruction(opcode, parser.pointer(0), [], pointee=parser.type())
    while parser.accept(","):
        if parser.accept("align"):
            parsed.align = int(parser.next())
        elif parser.peek() == "addrspace":
            parsed.type = parser.pointer(parser.address_space())
        else:
            parsed.operands.append(parser.operand())
    return parsed


def _access(parser: Parser, opcode: str) -> Instruction:
    parsed = Instruction(opcode, parser.void, [])
    if opcode == "load":
        parsed.type = parser.type()
        parser.at += 1
    elif opcode == "atomicrmw":
        parsed.word = parser.next()
    if opcode != "fence":
        parsed.operands = parser.operands()
    if opcode == "atomicrmw":
        parsed.type = parsed.operands[1].type
    elif opcode == "cmpxchg":
        parsed.type = datatypes.struct_type([parsed.operands[1].type, parser.truth])
    while token := parser.next():
        if token == "align":
            parsed.align = int(parser.next())
        elif token == "syncscope":
            parsed.scope = plain_name(parser.group()[0])
        elif token != ",":
            parsed.orderings += (token,)
    return parsed


def _call(parser: Parser, opcode: str) -> Instruction:
    returned = parser.attributes()
    parsed = Instruction(opcode, parser.type(), [], attributes=(returned,))
    parser.group()
    if parser.accept("asm"):
        while parser.peek()[0] != '"':
            parser.at += 1
        text, _, constraints = parser.next(), parser.next(), parser.next()
        parsed.word, parsed.assembly = "asm", (plain_name(text), plain_name(constraints))
    else:
        parsed.word = parser.value(parser.void).text
    parser.at += 1
    while not parser.accept(")") and parser.peek() != "metadata":
        type = parser.type()
        parsed.attributes += (parser.attributes(),)
        parsed.operands.append(parser.value(type))
        parser.accept(",")
    return parsed


_FORMS: dict[str, Callable[[Parser, str], Instruction]] = {
    **dict.fromkeys(BINARY, _binary),
    **dict.fromkeys(CASTS, _cast),
    **dict.fromkeys(words("icmp fcmp"), _compare),
    **dict.fromkeys(words("fneg freeze select extractvalue insertvalue"), _listed),
    **dict.fromkeys(words("extractelement insertelement shufflevector"), _listed),
    **dict.fromkeys(words("br switch ret unreachable"), _terminator),
    **dict.fromkeys(words("load store atomicrmw cmpxchg fence"), _access),
    "getelementptr": _getelementptr,
    "phi": _phi,
    "alloca": _alloca,
    "call": _call,
}


def stated_align(attributes: Attributes, otherwise: int = 1) -> int:
    return int(attributes["align"][0]) if "align" in attributes else otherwise
