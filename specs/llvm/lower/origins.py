"""What each pointer is based on, found by following it back through the IR."""

from collections.abc import Callable, Container, Iterable
from typing import NamedTuple

from waveproof.specs.llvm.syntax import Instruction, Operand

# The operands from which each of these instructions derives its pointer.
_SOURCES = {
    **dict.fromkeys(("getelementptr", "addrspacecast", "bitcast"), slice(0, 1)),
    "select": slice(1, 3),
    "phi": slice(None),
}
_MAKES_RESOURCE = "@llvm.amdgcn.make.buffer.rsrc"


def _sources(instruction: Instruction) -> slice | None:
    if instruction.opcode == "call" and instruction.word.startswith(_MAKES_RESOURCE):
        return slice(0, 1)
    return _SOURCES.get(instruction.opcode)


class Origin(NamedTuple):
    """The address space that a pointer really points into, and its argument or object if known."""

    space: int
    base: str = ""


def _meet(origins: Iterable[Origin | None]) -> Origin | None:
    known = [origin for origin in origins if origin is not None]
    if not known or all(origin == known[0] for origin in known):
        return known[0] if known else None
    return Origin(known[0].space if all(o.space == known[0].space for o in known) else 0)


class Origins:
    """`named` gives the base of an argument, alloca, global or call, by its name in the IR.

    None stands for a pointer that is undefined, or not yet reached round a loop. So does null in
    the address spaces `without_null`, where nothing is accessed through it.
    """

    def __init__(
        self,
        instructions: list[Instruction],
        named: Callable[[str], str],
        without_null: Container[int] = (),
    ) -> None:
        self._named, self._without_null = named, without_null
        derived = [i for i in instructions if i.type.kind == "pointer" and _sources(i)]
        self._derived: dict[str, Origin | None] = {i.result: None for i in derived}
        changed = True
        while changed:
            changed = False
            for instruction in derived:
                origin = self._derive(instruction)
                if origin != self._derived[instruction.result]:
                    self._derived[instruction.result] = origin
                    changed = True

    def _derive(self, instruction: Instruction) -> Origin | None:
        origin = _meet(map(self._find, instruction.operands[_sources(instruction) or slice(0)]))
        if origin is not None and instruction.type.space:
            return Origin(instruction.type.space, origin.base)
        return origin

    def _find(self, pointer: Operand) -> Origin | None:
        if pointer.text in self._derived:
            return self._derived[pointer.text]
        is_null = pointer.text == "null" and pointer.type.space in self._without_null
        if is_null or pointer.text in ("undef", "poison"):
            return None
        if pointer.expression is not None and pointer.expression.opcode in _SOURCES:
            return self._derive(pointer.expression)
        return Origin(pointer.type.space, self._named(pointer.text))

    def of(self, pointer: Operand) -> Origin:
        return self._find(pointer) or Origin(pointer.type.space)
