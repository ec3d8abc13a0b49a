"""The question of how few groups an ALU clause needs, as the compiler puts it to a solver."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from waveproof.specs.r600.group_rules import Read
from waveproof.specs.r600.opcodes import Unit


class Task(NamedTuple):
    """One instruction. Other tasks are named by their index.

    It takes the slots of `span`, or else one of its `unit`. `channel` is that of its result, if it
    is not free. A read with a producer has that task's channel, and is forwarded if that task is
    in the group before. The task must also be in no earlier group than any of `not_before`.
    """

    unit: Unit
    span: tuple[int, ...]
    channel: int | None
    reads: tuple[Read, ...]
    producers: tuple[int | None, ...]
    not_before: tuple[int, ...]
    literals: tuple[int, ...]


class Position(NamedTuple):
    group: int
    channel: int
    is_trans: bool


class Answer(NamedTuple):
    """`positions` is None if nothing shorter was found. `is_shortest`: no schedule beats it."""

    positions: Sequence[Position] | None
    is_shortest: bool


# Of the tasks, whether the chip has slot t, and the number of groups to beat.
Shortener = Callable[[Sequence[Task], bool, int], Answer]
