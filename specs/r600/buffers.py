"""Which memory an access reaches. The chips fetch from constants, arguments and buffers apart."""

from collections.abc import Sequence
from functools import cached_property

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Access, Atomic, Kernel, Load, Space, data_of
from waveproof.specs.r600.accesses import Place
from waveproof.specs.terms.core import Term

_OWN = {Space.LOCAL: Place.LOCAL, Space.PRIVATE: Place.PRIVATE}


class Buffers:
    """A pointer with no one base is followed back, through phis and through memory."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        tables = [item for item in kernel.objects if item.space not in _OWN]
        self._bases = {item.name: Place.CODE for item in tables} | {"kernarg": Place.ARGUMENTS}
        self._starts = {item.address: Place.CODE for item in tables}
        self._starts[inputs.KERNARG_POINTER] = Place.ARGUMENTS

    def place_of(self, access: Access) -> Place:
        if access.space == Space.FLAT:
            raise Unsupported("R600 chips have no flat address space")
        if access.space in _OWN:
            return _OWN[access.space]
        if access.base:
            place = self._bases.get(access.base, Place.GLOBAL)
        else:
            place, *others = self._mentioned(access.address) or [Place.GLOBAL]
            if others or not (place is Place.GLOBAL or self._is_derived(access.address)):
                raise Unsupported(
                    "a pointer may point to constant data or into an argument, which R600 chips "
                    "read through different buffers"
                )
        if place is not Place.GLOBAL and not isinstance(access, Load):
            raise Unsupported("R600 chips cannot write to a program's own global variables")
        return place

    def _mentioned(self, term: Term) -> set[Place]:
        """The memories whose starts a value may be computed from."""
        seen, pending = {term}, [term]
        while pending:
            each = pending.pop()
            new = {*each.args[each.op == "ite" :], *self._feeds.get(each, ())} - seen
            seen |= new
            pending += new
        return {place for start, place in self._starts.items() if start in seen}

    def _is_derived(self, address: Term) -> bool:
        """Whether it is always a start plus offsets, or else a constant such as null.

        A constant does not count if what is added to it could be the pointer.
        """
        seen, pending = {(address, True)}, [(address, True)]
        while pending:
            (term, may_be_constant), sources = pending.pop(), list[Term]()
            if term.op == "add":
                sources = list(filter(self._mentioned, term.args))
                if len(sources) != 1:
                    return False
                may_be_constant &= all(x in sources or x.op == "const" for x in term.args)
            elif term.op == "ite" or (term.op, term.value) == ("extract", 0):
                sources += term.args[term.op == "ite" :]
            elif term in self._feeds and term not in self._from_host:
                sources += self._feeds[term]
            elif term not in self._starts and not (term.op == "const" and may_be_constant):
                return False
            new = {(each, may_be_constant) for each in sources} - seen
            seen |= new
            pending += new
        return True

    @cached_property
    def _feeds(self) -> dict[Term, Sequence[Term]]:
        """The values that each phi may get, and that may be written where each result is read."""
        phis = (phi for block in self._kernel.blocks for phi in block.phis)
        found: dict[Term, Sequence[Term]] = {p.result: [*p.incoming.values()] for p in phis}
        accesses = [each for each in self._kernel.statements if isinstance(each, Access)]
        for read in (each for each in accesses if isinstance(each, Load | Atomic)):
            near = (each for each in accesses if _may_meet(read, each))
            found[read.result] = [term for each in near for term in data_of(each)]
        return found

    @cached_property
    def _from_host(self) -> set[Term]:
        """Results that need not be a value which the work-item itself stored."""
        reads = (each for each in self._kernel.statements if isinstance(each, Load | Atomic))
        return {each.result for each in reads if each.space != Space.PRIVATE}


def _may_meet(first: Access, second: Access) -> bool:
    is_apart = first.space in _OWN and first.base and second.base and first.base != second.base
    return _OWN.get(first.space) is _OWN.get(second.space) and not is_apart
