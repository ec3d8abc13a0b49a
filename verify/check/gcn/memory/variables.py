"""Checking that an object's global variables are the IR's, at the places that the host finds.

Kernels are proved one at a time, so they agree on a variable only by its symbol.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations

from waveproof.specs.assumptions import assumption
from waveproof.specs.ir.program import MemoryObject, Module
from waveproof.specs.objects.model import CodeObject
from waveproof.verify.check.refinement.failure import Failure, Misplaced

_PAGE = 4096  # a loader keeps no greater alignment


def _meet(first: range, second: range) -> bool:
    return max(first.start, second.start) < min(first.stop, second.stop)


class Binding:
    """Places of variables that have been checked, and what they take for granted.

    The object of an older release has no symbols for them, but one `block` for each kernel.
    """

    def __init__(self, image: CodeObject, block: str = "") -> None:
        self.assumptions: list[str] = []
        self.places: dict[MemoryObject, range] = {}
        self._image, self._block = image, block
        self._relocations = dict(image.relocations)

    def bind(self, item: MemoryObject, start: int) -> None:
        """Also binds whatever the initial value points to."""
        pending = [(item, start)]
        while pending:
            item, start = pending.pop()
            place = range(start, start + item.size)
            if item not in self.places:
                self.places[item] = place
                self._check_symbol(item, place)
                self._check_contents(item, place)
                for offset, (target, addend) in item.pointers.items():
                    pending.append((target, (self._relocations[start + offset] - addend) % 2**64))
            elif self.places[item].start != start:
                raise Failure("layout", f"the object has two addresses for @{item.symbol}")

    def _check_symbol(self, item: MemoryObject, place: range) -> None:
        name, symbols = f"@{item.symbol}", self._image.variables
        if (own := symbols.get(item.symbol)) and own.place.start == place.start:
            return
        if own and (item.may_change or item.is_exported):
            raise Failure("layout", f"{name} is not where its symbol says")
        for other, symbol in symbols.items():
            may_change = symbol.is_exported or self._is_writable(symbol.place)
            if may_change and other != self._block and _meet(place, symbol.place):
                raise Failure("layout", f"{name} lies in the variable {other}")
        if item.may_change and item.is_exported:
            if self._block not in symbols:
                raise Failure("layout", f"the object has no symbol for {name}")
            self.assumptions.append(assumption("no-symbol", name=name))
        if item.may_change or self._is_writable(place):
            self.assumptions.append(assumption("own-globals"))

    def _check_contents(self, item: MemoryObject, place: range) -> None:
        name = f"@{item.symbol}"
        if place.start < 0 or place.start % item.align or item.align > _PAGE:
            raise Failure("layout", f"{name} is not aligned to {item.align}")
        found = bytearray(self._image.image[place.start : place.stop])
        moved = {at - place.start for at in self._relocations if _meet(range(at, at + 8), place)}
        for offset in item.pointers:
            found[offset : offset + 8] = bytes(8)
        if moved != item.pointers.keys() or found != item.data.ljust(item.size, b"\0"):
            raise Failure("layout", f"the object does not hold the initial value of {name}")
        if item.writable and item.size and not self._is_writable(place):
            raise Failure("layout", f"{name} is not in writable memory")

    def _is_writable(self, place: range) -> bool:
        spans = self._image.writable
        return any(span.start <= place.start and place.stop <= span.stop for span in spans)


def check_variables(module: Module, image: CodeObject) -> Iterator[str]:
    """What concerns all kernels together, and the host. Yields notes."""
    users = Counter(item.symbol for kernel in module.kernels for item in kernel.objects)
    binding = Binding(image)
    for item in module.variables:
        name, symbol = f"@{item.symbol}", image.variables.get(item.symbol)
        if symbol is None:
            if item.may_change and users[item.symbol] > 1:
                raise Failure("layout", f"kernels share {name}, for which the object has no symbol")
            if item.is_exported:
                yield f"the object has no symbol for the exported {name}"
        elif item.is_exported and not symbol.is_exported:
            raise Failure("layout", f"the object does not export {name}")
        elif (item.may_change or item.is_exported) and len(symbol.place) < item.size:
            raise Failure("layout", f"the symbol of {name} has fewer than its {item.size} bytes")
        else:
            binding.bind(item, symbol.place.start)
    for (first, one), (second, other) in combinations(binding.places.items(), 2):
        if (first.may_change or second.may_change) and _meet(one, other):
            raise Misplaced("layout", f"@{first.symbol} and @{second.symbol} overlap")
