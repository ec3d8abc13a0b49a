"""Atomics that no instruction does, stated with those that one does.

In private memory an atomic is a load and a store. Elsewhere it is a loop that tries to swap the
updated value in, on the whole aligned word if the value is narrower.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from waveproof.specs.errors import Unsupported
from waveproof.specs.expansions.splicing import Splicer
from waveproof.specs.ir import bfloat, inputs
from waveproof.specs.ir.program import Atomic, Block, Kernel, Load, Phi, Space, Store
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
_FLOAT = ("fadd", "fsub", "fmin", "fmax", "fminimum", "fmaximum")


def lacks_instruction(atomic: Atomic) -> bool:
    """Whether some chip has none for it."""
    is_native = atomic.operation in _NATIVE or atomic.operation == "cmpxchg"
    return atomic.space != Space.PRIVATE and not (is_native and atomic.size >= 4)


def can_loop(atomic: Atomic) -> bool:
    """The exchanges that calls and returns are read as cannot."""
    operation = atomic.operation.partition(".")[0]
    return atomic.space != Space.PRIVATE and operation in (*_INTEGER, *_FLOAT, "cmpxchg")


def _updated(kernel: Kernel, atomic: Atomic, old: Term) -> Term:
    operation, value = atomic.operation, atomic.value
    if atomic.expected is not None:
        return T.ite(T.eq(old, atomic.expected), value, old)
    if operation in _INTEGER:
        return _INTEGER[operation](old, value)
    operation, _, element = operation.partition(".")
    width = int(element[-2:]) if element else old.width
    olds, values = (
        [T.extract(x, low, width) for low in range(0, x.width, width)] for x in (old, value)
    )
    update = partial(_on_floats, kernel, atomic, operation)
    if element == "bf16":
        wide = map(update, map(bfloat.widen, olds), map(bfloat.widen, values))
        return T.concat(*map(bfloat.narrow, wide))
    return T.concat(*map(update, olds, values))


def _on_floats(kernel: Kernel, atomic: Atomic, operation: str, old: Term, value: Term) -> Term:
    mode = FLUSH * (kernel.flush_f32 if old.width == 32 else kernel.flush_f16_f64)
    if operation in ("fadd", "fsub"):
        return T.floating("fadd", old, T.fneg(value) if operation == "fsub" else value, mode=mode)
    if operation not in _FLOAT:
        raise Unsupported(f"in @{kernel.name}: {atomic.source}: this atomic is not supported")
    extreme = T.floating(operation[:4], old, value, mode=mode)
    if len(operation) == 4:
        return extreme
    nan = T.floating("fadd", old, value, mode=mode)
    return T.ite(T.fcmp(UNORDERED | mode, old, value), nan, extreme)


def as_load_and_store(splicer: Splicer, atomic: Atomic) -> None:
    load = Load(**splicer.like(atomic), result=atomic.result)
    store = Store(**splicer.like(atomic), value=_updated(splicer.kernel, atomic, atomic.result))
    splicer.blocks[-1].statements += [load, store]


def by_address_space(splicer: Splicer, atomic: Atomic, casts: bool = False) -> None:
    """A flat atomic, as one in private memory if the address is there, and else as itself.

    Code that `casts` the address tests it for null, which it is not.
    """
    blocks, result = splicer.blocks, atomic.result
    before, here = blocks[-1], len(blocks)
    before.successors = (here, here + 1)
    before.condition = T.eq(T.extract(atomic.address, 32, 32), inputs.PRIVATE_APERTURE)
    own, shared = (T.var(f"{result.name}.{role}", result.width) for role in ("own", "shared"))
    blocks.append(Block(f"{before.name}.private"))
    offset = T.extract(atomic.address, 0, 32)
    offset = T.ite(T.eq(atomic.address, 0), T.const(-1, 32), offset) if casts else offset
    as_load_and_store(splicer, replace(atomic, space=Space.PRIVATE, address=offset, result=own))
    elsewhere = replace(atomic, result=shared, may_be_private=False)
    blocks.append(Block(f"{before.name}.shared", statements=[elsewhere]))
    splicer.join(f"{before.name}.done", result, {here: own, here + 1: shared})


def as_loop(splicer: Splicer, atomic: Atomic, ordering: str = "monotonic") -> None:
    """`ordering` is that of the load of the first guess. Any guess will do, so it needs none."""
    kernel, blocks = splicer.kernel, splicer.blocks
    width, name = atomic.result.width, atomic.result.name
    size, address, shift = atomic.size, atomic.address, T.const(0, max(width, 32))
    if size < 4:
        size = 4
        if atomic.align < 4:
            address = T.and_(address, -4)
            shift = T.shl(T.and_(T.resize(atomic.address, 32), 3), 3)
    first, guess, seen = (T.var(f"{name}.{role}", 8 * size) for role in ("first", "guess", "seen"))
    old = T.extract(T.lshr(guess, shift), 0, width)
    change = T.xor(old, _updated(kernel, atomic, old))
    new = T.xor(guess, T.shl(T.zext(change, 8 * size), shift))
    if size == atomic.size:
        new = _updated(kernel, atomic, guess)

    # The first guess may be stale: the swap then fails, and tells the true value.
    word = {"address": address, "size": size, "align": size, "volatile": False}
    before, here = blocks[-1], len(blocks)
    before.statements.append(Load(**splicer.like(atomic, **word), ordering=ordering, result=first))
    before.successors = (here,)
    swap = replace(atomic, operation="cmpxchg", address=address, size=size, align=size, value=new)
    swap.expected, swap.result = guess, seen
    phi = Phi(guess, {here - 1: first, here: seen})
    blocks.append(Block(f"{before.name}.retry", [phi], [swap], (here + 1, here), T.eq(seen, guess)))
    found = T.extract(T.lshr(seen, shift), 0, width)
    blocks.append(Block(f"{before.name}.swapped", [Phi(atomic.result, {here: found})]))
