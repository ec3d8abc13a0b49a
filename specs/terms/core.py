"""Hash-consed terms: two terms of the same structure are the same object.

Every term is a bit vector. A truth value has width 1, and a float is its bit pattern.
"""

from __future__ import annotations

import threading
import weakref
import zlib
from collections.abc import Callable, Container, Iterable


class Term:
    """One node. Build terms with `specs.terms.build`, and compare them with `is`.

    `value` is a constant's value, the low bit of an `extract`, or the mode of a float operation.
    `key` is a hash of the structure that is the same in every process, so an order based on it
    never depends on what was built before.
    """

    __slots__ = ("__weakref__", "args", "depth", "key", "name", "op", "value", "width")

    op: str
    width: int
    args: tuple[Term, ...]
    value: int
    name: str
    depth: int
    key: int

    def __repr__(self) -> str:
        return show(self)

    def __reduce__(self) -> tuple[object, ...]:
        return intern, (self.op, self.width, self.args, self.value, self.name)


_Identity = tuple[str, int, tuple[Term, ...], int, str]


class _Entry(weakref.ref[Term]):
    __slots__ = ("identity",)
    identity: _Identity


_table: dict[_Identity, _Entry] = {}
_lock = threading.RLock()


def _forget(
    entry: _Entry, table: dict[_Identity, _Entry] = _table, lock: threading.RLock = _lock
) -> None:
    # The defaults keep both alive while the interpreter shuts down.
    with lock:
        if table.get(entry.identity) is entry:
            del table[entry.identity]


def intern(
    op: str, width: int, args: tuple[Term, ...] = (), value: int = 0, name: str = ""
) -> Term:
    """The one term of exactly this structure, with no folding."""
    identity = (op, width, args, value, name)
    entry = _table.get(identity)
    if entry is not None and (term := entry()) is not None:
        return term
    fresh = Term()
    fresh.op, fresh.width, fresh.args, fresh.value, fresh.name = identity
    key = hash((zlib.crc32((name or op).encode(errors="replace")), width, value))
    depth = 0
    for arg in args:
        key = hash((key, arg.key))
        if arg.depth >= depth:
            depth = arg.depth + 1
    fresh.key, fresh.depth = key, depth
    with _lock:
        entry = _table.get(identity)
        if entry is not None and (term := entry()) is not None:
            return term
        entry = _Entry(fresh, _forget)
        entry.identity = identity
        _table[identity] = entry
    return fresh


def postorder(roots: Iterable[Term], skip: Container[Term] = ()) -> list[Term]:
    """Each term under `roots` once, operands first. Terms in `skip` are not entered or listed."""
    order: list[Term] = []
    seen: set[Term] = set()
    for root in roots:
        if root in seen or root in skip:
            continue
        seen.add(root)
        stack = [(root, iter(root.args))]
        while stack:
            term, rest = stack[-1]
            for arg in rest:
                if arg not in seen and arg not in skip:
                    seen.add(arg)
                    stack.append((arg, iter(arg.args)))
                    break
            else:
                order.append(term)
                stack.pop()
    return order


def fold(root: Term, memo: dict[Term, Term], step: Callable[[Term], Term]) -> Term:
    """Fill `memo` bottom-up with `step(term)`, which may look up the term's operands in it."""
    if root not in memo:
        for term in postorder((root,), memo):
            memo[term] = step(term)
    return memo[root]


def show(term: Term, depth: int = 5) -> str:
    """A short text form, cut off below `depth`."""
    if term.op == "const":
        return str(term.value) if term.value < 256 else hex(term.value)
    if term.op == "var":
        return term.name
    if depth == 0:
        return "..."
    args = ", ".join(show(arg, depth - 1) for arg in term.args)
    if term.op == "extract":
        return f"{args}[{term.value}:{term.value + term.width}]"
    mode = f"#{term.value}" if term.value else ""
    return f"{term.op}.{term.width}{mode}({args})"
