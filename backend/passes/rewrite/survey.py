"""How terms are used. This only steers which rules pay, so it may be wrong or incomplete."""

from waveproof.specs.ir.program import Access, Kernel, operands
from waveproof.specs.terms.core import Term, postorder

_LINEAR = frozenset({"add", "sub", "or", "shl", "mul", "zext", "sext", "extract"})
_CARRIES_UPWARD = frozenset({"add", "sub", "mul", "and", "or", "xor", "ite", "zext", "sext"})
_MAY_MIX = frozenset({"fadd", "fmul", "fma", "fmuladd"})
MOST_MIXING_USERS = 2  # more of them gain more from being packed, or issued in pairs


def is_widened_half(term: Term) -> bool:
    return term.op == "fconvert" and (term.args[0].width, term.width) == (16, 32)


class Uses:
    """Of the terms longer than a word, `whole` has those whose high word is read, and `low_only`
    those whose high word is not. An operation in `mixing` could read a `half` unconverted, and so
    could all other users of that `half`.
    """

    def __init__(self) -> None:
        self._addresses: set[Term] = set()
        self._is_surveyed = False
        self.whole: set[Term] = set()
        self.low_only: set[Term] = set()
        self.mixing: set[Term] = set()

    def survey(self, kernel: Kernel) -> None:
        self._is_surveyed = True
        roots: list[Term] = []
        for block in kernel.blocks:
            roots += (value for phi in block.phis for value in phi.incoming.values())
            roots += (block.condition,) if block.condition else ()
            for statement in block.statements:
                roots += operands(statement)
                if isinstance(statement, Access):
                    self._note_address(statement.address)
        read = {root: root.width for root in roots}
        users: dict[Term, set[Term]] = {}
        for term in reversed(postorder(roots)):
            if term.op == "fconvert":
                self._note_conversion(term, users.get(term, set()), term in read)
            if term.width > 32:
                (self.whole if read.get(term, 0) > 32 else self.low_only).add(term)
            for arg in term.args:
                if arg.op == "fconvert":
                    users.setdefault(arg, set()).add(term)
                if arg.width > 32:
                    length = _bits_read(term, arg, read.get(term, term.width))
                    read[arg] = max(read.get(arg, 0), length)

    def _note_conversion(self, term: Term, users: set[Term], is_root: bool) -> None:
        may_vanish = is_widened_half(term) and not is_root and len(users) <= MOST_MIXING_USERS
        if may_vanish and all(user.op in _MAY_MIX for user in users):
            self.mixing |= users

    def in_address(self, term: Term) -> bool:
        """Whether a constant might move out of `term` and into the offset of an access."""
        return term in self._addresses or not self._is_surveyed

    def _note_address(self, address: Term) -> None:
        work = [address]
        while work:
            term = work.pop()
            if term.op in _LINEAR and term not in self._addresses:
                self._addresses.add(term)
                # A constant seldom gets out of a sign extension, so none is brought up to one.
                work += term.args if term.op != "sext" else ()

    def inherit(self, old: Term, new: Term) -> None:
        if old in self._addresses:
            self._note_address(new)
        if old in self.mixing:
            self.mixing.add(new)
        if old.width > 32:
            for kind in (self.whole, self.low_only):
                if old in kind:
                    kind.add(new)


def _bits_read(term: Term, arg: Term, length: int) -> int:
    """How many low bits of `arg` decide the low `length` bits of `term`."""
    last = term.args[-1]
    if term.op == "extract":
        return term.value + length
    if term.op == "unless_poison":
        return length
    if last.op == "const" and term.op in ("shl", "lshr", "ashr", "and"):
        if term.op == "and":
            return min(length, last.value.bit_length())
        return length - last.value if term.op == "shl" else length + last.value
    if term.op in ("shl", "lshr", "ashr") and arg is not term.args[0]:
        return 32
    return length if term.op in _CARRIES_UPWARD else arg.width
