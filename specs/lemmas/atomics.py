"""Atomics that no instruction does, stated with those that one does.

In private memory an atomic is a load and a store. Elsewhere it is a loop that tries to swap the
updated value in, on the whole aligned word if the value is narrower.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir.program import Atomic, Block, Kernel, Load, Phi, Space, Statement, Store
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.operations import FLUSH, UNORDERED

_Update = Callable[[Term, Term], Term]


def _choose(op: str) -> _Update:
    return lambda old, value: T.binary(op, old, value)


def _decrement(old: Term, limit: Term) -> Term:
    return T.ite(T.or_(T.eq(old, 0), T.ult(limit, old)), limit, T.add(old, -1))


# What goes to memory, from what was there and the operand.
_NATIVE: dict[str, _Update] = {
    **{op: _choose(op) for op in ("add", "sub", "and", "or", "xor", "umin", "umax")},
    "xchg": lambda old, value: value,
    "min": _choose("smin"),
    "max": _choose("smax"),
    "uinc_wrap": lambda old, limit: T.ite(T.ult(old, limit), T.add(old, 1), T.const(0, old.width)),
    "udec_wrap": _decrement,
}
_INTEGER: dict[str, _Update] = {
    **_NATIVE,
    "nand": lambda old, value: T.not_(T.and_(old, value)),
    "usub_cond": lambda old, value: T.ite(T.ult(old, value), old, T.sub(old, value)),
    "usub_sat": lambda old, value: T.sub(T.binary("umax", old, value), value),
}


def lacks_instruction(atomic: Atomic) -> bool:
    is_native = atomic.operation in _NATIVE or atomic.operation == "cmpxchg"
    return atomic.space != Space.PRIVATE and not (is_native and atomic.size >= 4)


def is_private(atomic: Atomic) -> bool:
    return atomic.space == Space.PRIVATE


def _updated(kernel: Kernel, atomic: Atomic, old: Term) -> Term:
    operation, value = atomic.operation, atomic.value
    if atomic.expected is not None:
        return T.ite(T.eq(old, atomic.expected), value, old)
    if operation in _INTEGER:
        return _INTEGER[operation](old, value)
    mode = FLUSH * (kernel.flush_f32 if old.width == 32 else kernel.flush_f16_f64)
    if operation in ("fadd", "fsub"):
        return T.floating("fadd", old, T.fneg(value) if operation == "fsub" else value, mode=mode)
    if operation not in ("fmin", "fmax", "fminimum", "fmaximum"):
        raise Unsupported(f"in @{kernel.name}: {atomic.source}: this atomic is not supported")
    extreme = T.floating(operation[:4], old, value, mode=mode)
    if len(operation) == 4:
        return extreme
    nan = T.floating("fadd", old, value, mode=mode)
    return T.ite(T.fcmp(UNORDERED | mode, old, value), nan, extreme)


def expand(kernel: Kernel, wanted: Callable[[Atomic], bool]) -> Kernel:
    """A kernel without the atomics that are `wanted`. Other statements keep their numbers."""
    statements = [statement for block in kernel.blocks for statement in block.statements]
    chosen = {each for each in statements if isinstance(each, Atomic) and wanted(each)}
    if not chosen:
        return kernel
    expander = _Expander(kernel, max(statement.number for statement in statements) + 1)
    firsts, lasts = [], []
    for block in kernel.blocks:
        firsts.append(len(expander.blocks))
        expander.blocks.append(Block(block.name))
        for statement in block.statements:
            if isinstance(statement, Atomic) and statement in chosen:
                expander.expand(statement)
            else:
                expander.blocks[-1].statements.append(statement)
        lasts.append(len(expander.blocks) - 1)
    for block, first, last in zip(kernel.blocks, firsts, lasts, strict=True):
        head, tail = expander.blocks[first], expander.blocks[last]
        head.phis = [
            Phi(phi.result, {lasts[source]: value for source, value in phi.incoming.items()})
            for phi in block.phis
        ]
        tail.successors = tuple(firsts[target] for target in block.successors)
        tail.condition, tail.unreachable = block.condition, block.unreachable
    homes = {
        term: (firsts[block], position)
        for term, (block, position) in kernel.homes.items()
        if firsts[block] == lasts[block]
    }
    return replace(kernel, blocks=expander.blocks, homes=homes)


class _Expander:
    """Appends to the last of `blocks`."""

    def __init__(self, kernel: Kernel, first_number: int) -> None:
        self.kernel = kernel
        self.blocks: list[Block] = []
        self._numbers = count(first_number)

    def _like(self, atomic: Atomic, **changes: Any) -> dict[str, Any]:
        kept = ("source", "space", "address", "size", "align", "volatile", "base", "scope")
        fields = {name: getattr(atomic, name) for name in kept}
        return fields | {"number": next(self._numbers)} | changes

    def expand(self, atomic: Atomic) -> None:
        if not is_private(atomic):
            self._loop(atomic)
            return
        load = Load(**self._like(atomic), result=atomic.result)
        store = Store(**self._like(atomic), value=_updated(self.kernel, atomic, atomic.result))
        self.blocks[-1].statements += [load, store]

    def _loop(self, atomic: Atomic) -> None:
        width, name = atomic.result.width, atomic.result.name
        size, address, shift = atomic.size, atomic.address, T.const(0, max(width, 32))
        if size < 4:
            size = 4
            if atomic.align < 4:
                address = T.and_(address, -4)
                shift = T.shl(T.and_(T.resize(atomic.address, 32), 3), 3)
        first, guess, seen = (
            T.var(f"{name}.{role}", 8 * size) for role in ("first", "guess", "seen")
        )
        old = T.extract(T.lshr(guess, shift), 0, width)
        change = T.xor(old, _updated(self.kernel, atomic, old))
        new = T.xor(guess, T.shl(T.zext(change, 8 * size), shift))
        if size == atomic.size:
            new = _updated(self.kernel, atomic, guess)

        # The first guess may be stale: the swap then fails, and tells the true value.
        word = {"address": address, "size": size, "align": size, "volatile": False}
        before, here = self.blocks[-1], len(self.blocks)
        load: Statement = Load(**self._like(atomic, **word), ordering="monotonic", result=first)
        before.statements.append(load)
        before.successors = (here,)
        swap = replace(
            atomic, operation="cmpxchg", address=address, size=size, align=size, value=new
        )
        swap.expected, swap.result = guess, seen
        phi = Phi(guess, {here - 1: first, here: seen})
        name = before.name
        self.blocks.append(
            Block(f"{name}.retry", [phi], [swap], (here + 1, here), T.eq(seen, guess))
        )
        found = T.extract(T.lshr(seen, shift), 0, width)
        self.blocks.append(Block(f"{name}.swapped", [Phi(atomic.result, {here: found})]))
