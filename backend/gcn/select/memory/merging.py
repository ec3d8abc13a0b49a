"""Cutting loads and stores into pieces of a word or less, and joining neighbours again."""

from dataclasses import dataclass, field
from typing import NamedTuple

from waveproof.backend.gcn.select.memory.addressing import Address
from waveproof.backend.passes.aliasing import Aliasing, is_invariant, is_plain
from waveproof.specs.ir.program import Access, Load, Space, Statement, Store
from waveproof.specs.terms.core import Term

# These keep the pass linear.
_OPEN_GROUPS, _GROUP_PIECES = 32, 256
_LEAST_JOINED = 4  # short loads, since each then takes an instruction to cut it out


class Piece(NamedTuple):
    """`size` bytes from byte `start` of an access, at `offset` from the base."""

    access: Access
    start: int
    size: int
    offset: int
    rank: int
    align: int


@dataclass(eq=False)
class AccessGroup:
    """Pieces with one base, between which nothing stands that they may not pass."""

    first: Access
    base: Term
    pieces: list[Piece] = field(default_factory=list)


# What one instruction moves: one run of adjacent pieces, or in LDS two runs of the same size.
Transfer = tuple[list[Piece], ...]


def piece_sizes(size: int) -> list[tuple[int, int]]:
    """The start and size of each piece of an access."""
    sizes = [(start, 4) for start in range(0, size - 3, 4)]
    if size & 2:
        sizes.append((size & ~3, 2))
    if size & 1:
        sizes.append((size - 1, 1))
    return sizes


def groups_of(
    statements: list[tuple[int, Statement]],
    addresses: dict[Statement, Address],
    wanted: dict[Load, range],
    aliasing: Aliasing,
    scalar: set[Statement],
    merges: bool,
) -> list[AccessGroup]:
    """`wanted` limits a load to the bytes that are used. Without `merges` no two share a group."""
    groups: list[AccessGroup] = []
    open_groups: dict[object, AccessGroup] = {}
    for rank, access in statements:
        if not (merges and is_plain(access)):
            open_groups.clear()
        if not isinstance(access, Load | Store):
            continue
        base, offset, align = addresses[access]
        kind = (type(access), access.nontemporal, access in scalar, is_invariant(access))
        is_alone = access.buffer or access.cache
        key = access if is_alone else (kind, access.space, access.base, base)
        if len(open_groups) > _OPEN_GROUPS:
            del open_groups[next(iter(open_groups))]
        for other_key, group in list(open_groups.items()):
            if _ends(group, access, offset if other_key == key else None, aliasing):
                del open_groups[other_key]
        if key not in open_groups:
            groups.append(AccessGroup(access, base))
            open_groups[key] = groups[-1]
        used = wanted[access] if isinstance(access, Load) else range(access.size)
        open_groups[key].pieces += (
            Piece(access, start, size, offset + start, rank, min(align, start & -start or align))
            for start, size in piece_sizes(access.size)
            if start & ~3 in used
        )
        if not is_plain(access):
            open_groups.clear()
    return groups


def _ends(group: AccessGroup, access: Access, offset: int | None, aliasing: Aliasing) -> bool:
    """Whether `access` closes `group`. It has an `offset` if it would belong to the group."""
    if offset is not None and len(group.pieces) >= _GROUP_PIECES:
        return True
    if isinstance(access, Load) and isinstance(group.first, Load):
        return False
    if offset is None:
        return not aliasing.apart(group.first, access)
    return any(-piece.size < piece.offset - offset < access.size for piece in group.pieces)


def transfers(group: AccessGroup, is_scalar: bool, least_align: int) -> list[Transfer]:
    """`least_align` is what a word needs outside LDS."""
    runs: list[list[Piece]] = []
    for piece in sorted(group.pieces, key=lambda piece: piece.offset):
        if runs and _continues(runs[-1][-1], piece):
            runs[-1].append(piece)
        else:
            runs.append([piece])
    chunks, space = [], group.first.space
    for run in runs:
        while run:
            in_word, align, count = 4 // run[0].size, run[0].align, 1
            if in_word == 1:
                count = _chunk_words(space, is_scalar, len(run), align)
            elif len(run) >= _LEAST_JOINED and align >= (
                4 if space == Space.LOCAL else least_align
            ):
                count = in_word * _chunk_words(space, is_scalar, len(run) // in_word, align)
            chunks.append(run[:count])
            run = run[count:]
    return _paired(chunks) if space == Space.LOCAL else [(c,) for c in chunks]


def _continues(last: Piece, piece: Piece) -> bool:
    """Words join, and so do whole loads of a byte or of a half."""
    if last.size != piece.size or last.offset + last.size != piece.offset:
        return False
    is_short_load = isinstance(piece.access, Load) and piece.access.space != Space.PRIVATE
    return piece.size == 4 or (is_short_load and last.access.size == piece.access.size < 3)


def _chunk_words(space: Space, is_scalar: bool, available: int, align: int) -> int:
    if is_scalar:
        return min(16, 1 << (available.bit_length() - 1))
    if space == Space.LOCAL:
        return next(n for n in (4, 2, 1) if n == 1 or (n <= available and 4 * n <= align))
    return min(available, 4)


def pair_offsets(first: list[Piece], second: list[Piece]) -> tuple[int, int, bool] | None:
    """The two offset fields of a paired LDS instruction, and whether they count 64 elements."""
    size = 4 * len(first)
    for stride in (size, 64 * size):
        (low, low_rest), (high, high_rest) = (divmod(r[0].offset, stride) for r in (first, second))
        if low_rest == high_rest == 0 and low < high < 256:
            return low, high, stride != size
    return None


def _paired(chunks: list[list[Piece]]) -> list[Transfer]:
    found: list[Transfer] = []
    waiting: dict[int, int] = {}
    for chunk in chunks:
        count = len(chunk)
        if count > 2 or chunk[0].size < 4 or chunk[0].align < 4 * count:
            found.append((chunk,))
        elif count in waiting and pair_offsets(found[waiting[count]][0], chunk):
            found[waiting.pop(count)] += (chunk,)
        else:
            waiting[count] = len(found)
            found.append((chunk,))
    return found
