"""Real code repeats itself: about one instruction in six has bytes that were not met before."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from waveproof.specs.gcn.encoding.decode import decode
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Instruction

Fact = TypeVar("Fact")

MOST_REMEMBERED = 1 << 17  # each takes about 3 KB, with what the checks derive from it

_tables: list[dict[bytes, Any]] = []  # a library has code for many chips, and they share the limit


class ByEncoding(Generic[Fact]):
    """Decodes each encoding once, and remembers what `derive` makes of it and of its bytes.

    What an instruction is depends on its own bytes alone, so no encoding starts with another.
    `derive` gets the instruction at the address where it was first met.
    """

    def __init__(
        self,
        target: Target,
        derive: Callable[[Instruction, bytes], Fact],
        whole_literals: bool = False,
    ) -> None:
        self._target, self._derive, self._whole_literals = target, derive, whole_literals
        self._known: dict[bytes, Fact] = {}
        _tables.append(self._known)

    def at(self, data: bytes, offset: int) -> Fact:
        """Raises Error as `decode` does."""
        get = self._known.get
        fact = get(data[offset : offset + 4]) or get(data[offset : offset + 8])
        fact = fact or get(data[offset : offset + 12])
        if fact is None or offset < 0:
            instruction = decode(data, offset, self._target, whole_literals=self._whole_literals)
            encoding = data[offset : offset + instruction.size]
            if len(self._known) % 1024 == 0 and sum(map(len, _tables)) >= MOST_REMEMBERED:
                max(_tables, key=len).clear()
            fact = self._known[encoding] = self._derive(instruction, encoding)
        return fact
