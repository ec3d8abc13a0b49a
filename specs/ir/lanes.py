"""What moves between the lanes of a wave, as terms over one lane's number.

An intrinsic is defined as its instruction, so the meanings of both are written with these. Most
are a **gather**: a lane names a source lane, and gets a **fetched** term, which is that lane's word
with one more bit on top that says whether that lane takes part. The rest happens within the lane.
"""

from collections.abc import Callable, Container, Iterable
from typing import NamedTuple

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import inputs
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.operations import OPERATIONS

FETCHED_WIDTH = 33
ALL_ROWS = ALL_BANKS = 15

WIDE_ROW_MASK = (1 << 18) - 1  # the bits that count in the LDS address of a wide load into LDS

_ZERO = T.const(0, 32)


class WaveShape(NamedTuple):
    """A permute stays within an aligned run of `reach` lanes."""

    size: int
    reach: int


def are_alike(terms: Iterable[Term], shared: Container[Term] = ()) -> bool:
    """Whether each is the same in all lanes, as the `shared` roots are.

    A loose operation is not: a frozen poison may be another value in each lane.
    """
    return all(
        term in shared or inputs.is_uniform(term)
        if term.op == "var"
        else not OPERATIONS[term.op].loose
        for term in postorder(terms)
    )


def upper_half(word: Term) -> Term:
    """That of a ballot, from its second result, which means nothing in a wave of 32 lanes."""
    return T.ite(T.eq(inputs.WAVE_SIZE, 64), word, _ZERO)


def place_in_row(lane: Term, size: int) -> Term:
    """Where a load into LDS puts a lane's `size` bytes. A lane has one word, or four."""
    return T.shl(lane, 4 if size > 4 else 2)


def within(lane: Term, size: int, position: Term) -> Term:
    """The lane at `position` in the aligned run of `size` lanes that holds `lane`."""
    return T.or_(T.and_(lane, -size), T.and_(position, size - 1))


def by_table(lane: Term, size: int, table: Term) -> Term:
    """`table` has a position for each lane of a run, packed as tightly as they go."""
    width = size.bit_length() - 1
    low = T.zext(T.mul(T.and_(lane, size - 1), width), table.width)
    return within(lane, size, T.extract(T.lshr(table, low), 0, 32))


def by_address(lane: Term, address: Term, wave: WaveShape) -> Term:
    return within(lane, wave.reach, T.lshr(address, 2))


def by_swizzle(lane: Term, pattern: int) -> Term:
    if pattern < 0x8000:
        return within(lane, 32, T.xor(T.or_(T.and_(lane, pattern), pattern >> 5), pattern >> 10))
    if pattern < 0xC000:
        return by_table(lane, 4, T.const(pattern, 32))
    raise Unsupported("the meaning of a swizzle that rotates, or is for an FFT, is not modelled")


def by_rows(lane: Term, low: Term, high: Term, crosses: bool) -> Term:
    return T.xor(by_table(lane, 16, T.concat(low, high)), 16 * crosses)


def received(fetched: Term, otherwise: Term = _ZERO, from_inactive: bool = False) -> Term:
    """The fetched word, or `otherwise` if the source takes no part and that matters."""
    word = T.extract(fetched, 0, 32)
    return word if from_inactive else T.ite(T.extract(fetched, 32, 1), word, otherwise)


class Dpp(NamedTuple):
    """The fields of a data-parallel primitive, under the names of their modifiers."""

    dpp_ctrl: int
    row_mask: int
    bank_mask: int
    bound_ctrl: int
    fi: int = 0

    @property
    def always_writes(self) -> bool:
        return bool(self.bound_ctrl) and (self.row_mask, self.bank_mask) == (ALL_ROWS, ALL_BANKS)

    def source(self, lane: Term) -> tuple[Term, Term]:
        """The lane that the control names, and whether there is one."""
        control = self.dpp_ctrl
        count, column = control & 15, T.and_(lane, 15)
        if control < 0x100:
            return by_table(lane, 4, T.const(control, 32)), T.TRUE
        by_row = {
            0x100: (T.add(lane, count), T.ult(column, 16 - count)),
            0x110: (T.sub(lane, count), T.not_(T.ult(column, count))),
            0x120: (within(lane, 16, T.sub(lane, count)), T.TRUE),
            0x150: (within(lane, 16, T.const(count, 32)), T.TRUE),
            0x160: (T.xor(lane, count), T.TRUE),
        }
        others = {
            0x130: (T.add(lane, 1), T.ult(lane, 63)),
            0x134: (T.add(lane, 1), T.TRUE),
            0x138: (T.sub(lane, 1), T.ne(lane, 0)),
            0x13C: (T.sub(lane, 1), T.TRUE),
            0x140: (T.xor(lane, 15), T.TRUE),
            0x141: (T.xor(lane, 7), T.TRUE),
            0x142: (T.sub(T.and_(lane, -16), 1), T.not_(T.ult(lane, 16))),
            0x143: (T.const(31, 32), T.not_(T.ult(lane, 32))),
        }
        source = by_row.get(control - count) or others.get(control)
        if source is None:
            raise Unsupported(f"the meaning of dpp_ctrl {control:#x} is not modelled")
        return source

    def deliver(self, lane: Term, fetched: Term) -> tuple[Term, Term]:
        """The operand as the lane gets it, and whether the lane then writes its result."""
        takes_part = T.TRUE if self.fi else T.extract(fetched, 32, 1)
        usable = T.and_(takes_part, self.source(lane)[1])
        enabled = T.TRUE if self.bound_ctrl else usable
        for mask, shift in ((self.row_mask, 4), (self.bank_mask, 2)):
            if mask != ALL_ROWS:
                bit = T.lshr(T.const(mask, 32), T.and_(T.lshr(lane, shift), 3))
                enabled = T.and_(enabled, T.extract(bit, 0, 1))
        return T.ite(usable, T.extract(fetched, 0, 32), _ZERO), enabled


class Gather(NamedTuple):
    """A lane's result is `finish` of what it fetches from `source`, and of its own `old` word.

    `old` is None where it makes no difference. A gather that `reads_inactive` lanes yields just the
    fetched word.
    """

    source: Term
    finish: Callable[[Term, Term], Term]
    old: Term | None = None
    reads_inactive: bool = False


LANE = T.zext(inputs.LANE_ID, 32)


def _or_zero(source: Term, from_inactive: bool = False) -> Gather:
    return Gather(source, lambda got, old: received(got, _ZERO, from_inactive), None, from_inactive)


def _update(wave: WaveShape, old: Term, *fields: Term) -> Gather:
    dpp = Dpp(*(field.value for field in fields))

    def finish(fetched: Term, old: Term) -> Term:
        value, enabled = dpp.deliver(LANE, fetched)
        return T.ite(enabled, value, old)

    return Gather(dpp.source(LANE)[0], finish, None if dpp.always_writes else old)


def _permute_rows(crosses: bool) -> Callable[..., Gather]:
    def gather(wave: WaveShape, old: Term, low: Term, high: Term, fi: Term, zero: Term) -> Gather:
        source = by_rows(LANE, low, high, crosses)
        if fi.value or zero.value:
            return _or_zero(source, bool(fi.value))
        return Gather(source, received, old)

    return gather


# By what a collective does. Each takes the wave's shape, and all operands but the word that moves.
GATHERS: dict[str, Callable[..., Gather]] = {
    "read-lane": lambda wave, number: _or_zero(number, from_inactive=True),
    "pull": lambda wave, address: _or_zero(by_address(LANE, address, wave)),
    "shuffle": lambda wave, number: _or_zero(number),
    "swizzle": lambda wave, pattern: _or_zero(by_swizzle(LANE, pattern.value & 0xFFFF)),
    "dpp": _update,
    "dpp8": lambda wave, table: _or_zero(by_table(LANE, 8, table)),
    "permute-row": _permute_rows(False),
    "permute-rows": _permute_rows(True),
    "swap-halves": lambda wave: _or_zero(T.xor(LANE, 32), from_inactive=True),
}

# By what a collective does, how far apart the lanes are that swap a word.
SWAPS = {"swap-16": 16, "swap-32": 32}


class Swap(NamedTuple):
    """Of two lanes, the upper gives its `first` word for the `second` of the lower.

    AMD does not say what a lane gets from an inactive one. The two flags are taken as in DPP.
    """

    distance: int
    lane: Term
    first: Term
    second: Term

    @property
    def _is_upper(self) -> Term:
        return T.ne(T.and_(self.lane, self.distance), 0)

    @property
    def source(self) -> Term:
        return T.xor(self.lane, self.distance)

    @property
    def offered(self) -> Term:
        return T.ite(self._is_upper, self.first, self.second)

    def finish(self, fetched: Term, fi: int, bound_ctrl: int) -> tuple[Term, Term]:
        word = received(fetched, _ZERO if bound_ctrl else self.offered, bool(fi))
        return T.ite(self._is_upper, word, self.first), T.ite(self._is_upper, self.second, word)
