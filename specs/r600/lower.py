"""A kernel restated for Evergreen and Cayman. Compiler and checker both start from this.

Objects get their addresses, floats their approximations, and each access becomes statements that
one instruction carries out. This is trusted, as the reader of the IR is.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import inputs
from waveproof.specs.ir import program as I
from waveproof.specs.ir.program import Kernel, Space, Statement
from waveproof.specs.r600 import abi
from waveproof.specs.r600.accesses import Place, Read, Write
from waveproof.specs.r600.approximations import restate
from waveproof.specs.r600.buffers import Buffers
from waveproof.specs.r600.opcodes import ATOMICS
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, fold, postorder
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.words import words

_HARMLESS = frozenset({"debugtrap"})


class Lowered(NamedTuple):
    kernel: Kernel
    assumptions: tuple[str, ...]


def lower(kernel: Kernel, addresses: Mapping[str, int]) -> Lowered:
    """`addresses` places each object: in LDS, in the registers or in `.text`."""
    return _Lowering(kernel, addresses).run()


def _chunks(size: int, align: int, widest: int) -> Iterator[tuple[int, int]]:
    """Offsets and sizes. A chunk is a power of two, and aligned to its size or to a word."""
    offset, limit = 0, widest if align >= 4 else align
    while offset < size:
        count = min(limit, 1 << (size - offset).bit_length() - 1)
        yield offset, count
        offset += count


def byte_shift(address: Term) -> Term:
    return T.shl(T.and_(address, 3), 3)


class _RowPlace(NamedTuple):
    """The private address `within` bytes after `block`, which is a multiple of `align`."""

    block: Term
    align: int
    within: int

    def shift(self) -> Term:
        """Of the first byte within its word, in bits."""
        byte = T.const(self.within, 32)
        return byte_shift(byte if self.align >= 4 else T.add(self.block, byte))

    def channels(self) -> range:
        return range(self.within // 4, 4, max(self.align // 4, 1))

    def hits(self, channel: int) -> Term:
        open_bits = (abi.ROW_BYTES - 1) & -max(self.align, 4)
        return T.eq(T.and_(self.block, open_bits), 4 * channel & open_bits)


class _Lowering:
    def __init__(self, kernel: Kernel, addresses: Mapping[str, int]) -> None:
        self.kernel = kernel
        self.memo = {item.address: T.const(addresses[item.name], 32) for item in kernel.objects}
        self.memo[inputs.KERNARG_POINTER] = T.const(0, 64)
        self.assumptions: dict[str, None] = {}
        self.known = KnownBits()
        self.count = 0
        self.statements: list[Statement] = []
        self.source = ""

    def run(self) -> Lowered:
        """Blocks are in reverse postorder, so a load is restated before what uses its result."""
        blocks, starts = [], []
        for block in self.kernel.blocks:
            self.statements = []
            starts.append([0])
            for position, statement in enumerate(block.statements):
                neighbours = block.statements[max(position - 1, 0) : position + 2]
                self._statement(statement, any(isinstance(s, I.Barrier) for s in neighbours))
                starts[-1].append(len(self.statements))
            blocks.append(replace(block, statements=self.statements))
        for block in blocks:
            block.condition = block.condition and self._term(block.condition)
            block.phis = [
                I.Phi(phi.result, {source: self._term(v) for source, v in phi.incoming.items()})
                for phi in block.phis
            ]
        homes = {
            self.memo[term]: (block, starts[block][min(before, len(starts[block]) - 1)])
            for term, (block, before) in self.kernel.homes.items()
            if term in self.memo
        }
        sources = {self.memo[t]: line for t, line in self.kernel.sources.items() if t in self.memo}
        kernel = replace(self.kernel, blocks=blocks, homes=homes, sources=sources)
        return Lowered(kernel, tuple(self.assumptions))

    def _term(self, root: Term) -> Term:
        def step(term: Term) -> Term:
            return restate(T.rebuild(term, [self.memo[a] for a in term.args]), self.assumptions)

        return fold(root, self.memo, step)

    def _define(self, result: Term, value: Term) -> None:
        if result in self.memo:
            raise Unsupported("a value is used in a block that is listed before its definition")
        self.memo[result] = value

    @cached_property
    def _buffers(self) -> Buffers:
        return Buffers(self.kernel)

    @cached_property
    def _used(self) -> frozenset[Term]:
        roots: list[Term] = []
        for block in self.kernel.blocks:
            roots += [term for statement in block.statements for term in I.operands(statement)]
            roots += [term for phi in block.phis for term in phi.incoming.values()]
            roots += [block.condition] if block.condition else []
        return frozenset(postorder(roots))

    def _numbered(self) -> dict[str, Any]:
        self.count += 1
        return {"number": self.count - 1, "source": self.source}

    def _fresh(self, width: int) -> Term:
        return T.var(f"%r{self.count}", width)

    def _statement(self, statement: Statement, is_at_barrier: bool) -> None:
        self.source = statement.source
        match statement:
            case I.Load():
                self._define(statement.result, self._load(statement))
            case I.Store():
                self._store(statement)
            case I.Atomic():
                self._atomic(statement)
            case I.Barrier():
                self.statements.append(I.Barrier(**self._numbered()))
            case I.Fence() if not is_at_barrier:  # a barrier is a fence already
                self._fence()
            case I.Intrinsic() if statement.name not in _HARMLESS:
                what = "inline assembly" if statement.name == "asm" else f"llvm.{statement.name}"
                raise Unsupported(f"{what} is not supported on R600 chips")

    def _fence(self, is_needed: bool = True) -> None:
        if is_needed:
            self.statements.append(I.Fence(**self._numbered()))

    def _read(self, place: Place, address: Term, size: int, **traits: Any) -> Term:
        result = self._fresh(8 * size)
        traits |= {"place": place, "space": Space.FLAT, "align": 1, **self._numbered()}
        self.statements.append(Read(address=address, size=size, result=result, **traits))
        return result

    def _write(self, name: str, place: Place, *args: Term, **traits: Any) -> None:
        self.statements.append(
            Write(**self._numbered(), name=name, place=place, args=args, **traits)
        )

    def _load(self, load: I.Load) -> Term:
        place, address = self._buffers.place_of(load), self._term(load.address)
        if place is Place.PRIVATE:
            return self._private(address, load.size, load.align, None)
        traits = {
            "volatile": load.volatile,
            "ordering": load.ordering,
            "invariant": load.invariant or load.space == Space.CONSTANT or place is Place.CODE,
        }
        self._fence(load.ordering == "seq_cst")
        chunks = _chunks(load.size, load.align, 4 if place is Place.LOCAL else 16)
        value = T.concat(*[self._read(place, T.add(address, at), n, **traits) for at, n in chunks])
        self._fence(load.acquires)
        return value

    def _store(self, store: I.Store) -> None:
        place, start, whole = (
            self._buffers.place_of(store),
            self._term(store.address),
            self._term(store.value),
        )
        if place is Place.PRIVATE:
            self._private(start, store.size, store.align, whole)
            return
        self._fence(store.releases)
        for offset, size in _chunks(store.size, store.align, 4 if place is Place.LOCAL else 16):
            address, value = T.add(start, offset), T.extract(whole, 8 * offset, 8 * size)
            if place is Place.LOCAL:
                name, args = "store", [address, value]
            elif size >= 4:
                name, args = "store", [T.lshr(address, 2), *words(value)]
            else:
                shift = byte_shift(T.const(offset, 32) if store.align >= 4 else address)
                mask = T.shl(T.const((1 << 8 * size) - 1, 32), shift)
                name, args = "merge", [T.lshr(address, 2), T.shl(T.zext(value, 32), shift), mask]
            self._write(name, place, *args, size=size, volatile=store.volatile)

    def _atomic(self, atomic: I.Atomic) -> None:
        place, name = self._buffers.place_of(atomic), atomic.operation
        if atomic.size != 4 or name not in ATOMICS or place is Place.PRIVATE:
            what = f"{8 * atomic.size}-bit atomic {name} in {place.name.lower()} memory"
            raise Unsupported(f"R600 chips have no {what}")
        address = self._term(atomic.address)
        data = [self._term(term) for term in (atomic.expected, atomic.value) if term is not None]
        # An exchange has no form that returns nothing.
        returns = atomic.result in self._used or name == "xchg"
        self._fence(atomic.releases)
        if place is Place.LOCAL:
            old = self._fresh(32)
            self._write(name, place, address, *data, results=(old,) * returns, volatile=True)
        else:
            data += [abi.RETURN_SLOT] * returns
            self._write(name, place, T.lshr(address, 2), *data, returns=returns, volatile=True)
            old = self._read(Place.RETURNED, abi.RETURN_SLOT, 4) if returns else atomic.result
        self._define(atomic.result, old)
        self._fence(atomic.acquires)

    def _private(self, start: Term, size: int, align: int, stored: Term | None) -> Term:
        """The value that is loaded, or else `stored`. Each step stays inside one register."""
        zeros, ones = self.known.of(start)
        if (zeros | ones) % abi.ROW_BYTES == abi.ROW_BYTES - 1:
            align, phase = abi.ROW_BYTES, ones % abi.ROW_BYTES
        else:
            align, phase = min(max(align, ~zeros & zeros + 1), abi.ROW_BYTES), 0
        parts, offset = [], 0
        while offset < size:
            within = (phase + offset) % align
            count = min(size - offset, 4 - within % 4, align - within)
            place = _RowPlace(T.add(start, offset - within), align, within)
            value = stored and T.extract(stored, 8 * offset, 8 * count)
            parts.append(self._private_word(place, count, value))
            offset += count
        return T.concat(*parts)

    def _private_word(self, place: _RowPlace, size: int, stored: Term | None) -> Term:
        """The channel may be known only at run time, so each candidate is read or rewritten."""
        row, shift = T.lshr(place.block, 4), place.shift()
        old = {c: self._read(Place.PRIVATE, row, 4, channel=c) for c in place.channels()}
        if stored is None:
            choices = list(old.values())
            while len(choices) > 1:
                is_low = T.eq(T.and_(place.block, abi.ROW_BYTES // len(choices)), 0)
                pairs = zip(choices[::2], choices[1::2], strict=True)
                choices = [T.ite(is_low, low, high) for low, high in pairs]
            return T.extract(T.lshr(choices[0], shift), 0, 8 * size)
        mask = T.shl(T.const((1 << 8 * size) - 1, 32), shift)
        bits = T.shl(T.zext(stored, 32), shift)
        for channel, before in old.items():
            new = T.or_(T.and_(before, T.not_(mask)), bits)
            self._write(
                "store",
                Place.PRIVATE,
                row,
                T.ite(place.hits(channel), new, before),
                channel=channel,
            )
        return stored
