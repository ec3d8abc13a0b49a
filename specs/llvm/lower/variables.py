"""Global variables: their linkage, their initial bytes, and the addresses among those."""

from collections.abc import Callable
from functools import partial

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir.arithmetic import Value
from waveproof.specs.ir.program import MemoryObject, Space
from waveproof.specs.llvm.limits import check_object_size
from waveproof.specs.llvm.lower.constants import ZEROS
from waveproof.specs.llvm.lower.memory import Memory
from waveproof.specs.llvm.lower.signature import space_of
from waveproof.specs.llvm.lower.values import pack
from waveproof.specs.llvm.outline import Global, Outline
from waveproof.specs.llvm.syntax import Operand, unquote
from waveproof.specs.terms import build as T

# The definition in another object may take the place of one with this linkage.
_REPLACEABLE = frozenset({"weak", "linkonce", "common"})
_LOCAL = frozenset({"private", "internal", "available_externally"})
_ON_DEMAND = frozenset({"linkonce", "linkonce_odr"})


def symbol_of(name: str) -> str:
    """What an object calls the global that the IR calls `name`."""
    if name[1:].isdigit():
        return f"__unnamed_{int(name[1:]) + 1}"
    return unquote(name).decode(errors="surrogateescape").removeprefix("\x01")


def is_exported(words: frozenset[str]) -> bool:
    """Whether the host can ask for a variable whose definition has these keywords."""
    if words & _LOCAL or "hidden" in words:
        return False
    return not words & _ON_DEMAND or "externally_initialized" in words or "constant" not in words


class Variables:
    """The globals that one kernel names. `evaluate` gives the value of a constant."""

    def __init__(
        self, outline: Outline, memory: Memory, evaluate: Callable[[Operand], Value]
    ) -> None:
        self._outline, self._memory, self._evaluate = outline, memory, evaluate
        self._objects: dict[str, MemoryObject] = {}

    def named(self, name: str) -> MemoryObject:
        if name not in self._objects:
            variable = self._outline.variable(name)
            if space_of(variable.space) == Space.LOCAL:
                self._objects[name] = self._in_lds(name, variable)
            else:
                self._define(name, variable)
        return self._objects[name]

    def _in_lds(self, name: str, variable: Global) -> MemoryObject:
        initializer, size = variable.initializer, variable.type.size
        if initializer is not None and initializer.text not in ("undef", "poison"):
            raise Unsupported(f"{name} is in LDS, which cannot have an initial value")
        new = partial(self._memory.new_object, Space.LOCAL, size, width=32)
        found = (new if size else self._memory.dynamic_lds)(variable.align)
        found.symbol = symbol_of(name)
        return found

    def _define(self, name: str, variable: Global) -> None:
        space, words = space_of(variable.space), variable.words
        if variable.initializer is None or {"available_externally", "global"} <= words:
            raise Unsupported(f"the variable {name} is not defined")
        if space == Space.PRIVATE:
            raise Unsupported(f"the global {name} is in the private address space")
        check_object_size(variable.type.size)
        found = self._memory.new_object(
            space or Space.GLOBAL,
            variable.type.size,
            variable.align,
            self._outline.parser.pointer(variable.space).width,
            writable="constant" not in words and space != Space.CONSTANT,
        )
        found.symbol, found.is_exported = symbol_of(name), is_exported(words)
        found.is_set_outside = (
            "externally_initialized" in words
            or bool(words & _REPLACEABLE)
            or (found.is_exported and "constant" not in words)
        )
        self._objects[name] = found  # its initial value may hold its own address
        try:
            found.data = self._bytes(variable.initializer, found, 0)
        except Unsupported:
            del self._objects[name]
            raise

    def _bytes(self, operand: Operand, owner: MemoryObject, at: int) -> bytes:
        """The part of `owner` that starts at byte `at`. An address in it is zero, and is noted."""
        type = operand.type
        if operand.text in ZEROS:
            return bytes(type.size)
        if operand.text.startswith('c"'):
            return unquote(operand.text)
        if type.kind == "array":
            step = type.members[0].size
            parts = enumerate(operand.elements)
            return b"".join(self._bytes(element, owner, at + n * step) for n, element in parts)
        if type.kind == "struct":
            data = bytearray(type.size)
            for offset, member in zip(type.offsets, operand.elements, strict=True):
                data[offset : offset + member.type.size] = self._bytes(member, owner, at + offset)
            return bytes(data)
        if type.kind == "int" and operand.text.removeprefix("-").isdigit():
            return (int(operand.text) % (1 << type.width)).to_bytes(type.size, "little")
        scalars = list(self._evaluate(operand))
        for number, (low, width) in enumerate(type.scalars):
            if scalars[number].op != "const":
                base, offset = T.split_offset(scalars[number])
                target = self._memory.objects.get(base)
                if target is None or width != 64:
                    raise Unsupported(
                        f"the initial value of @{owner.symbol} is neither a constant nor the"
                        " 64-bit address of a variable in global memory"
                    )
                owner.pointers[at + low // 8] = target, offset
                scalars[number] = T.const(0, width)
        return pack(tuple(scalars), type).value.to_bytes(type.size, "little")
