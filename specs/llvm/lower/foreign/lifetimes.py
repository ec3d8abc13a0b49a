"""Which allocas are never alive together, and so may share their memory.

One that has a `lifetime.start` is dead before that, and after a `lifetime.end`. A load from it then
gives poison, and a store is undefined.
"""

from collections.abc import Mapping, Sequence

from waveproof.specs.llvm.lower.calls import intrinsic_name
from waveproof.specs.llvm.lower.frame import Frame
from waveproof.specs.llvm.syntax import Instruction

_Marker = tuple[str, bool]  # the name of a pointer, and whether its life starts


def _markers(instructions: Sequence[Instruction]) -> list[_Marker]:
    calls = ((each, intrinsic_name(each.word)) for each in instructions if each.opcode == "call")
    return [
        (call.operands[-1].text, name == "lifetime.start")
        for call, name in calls
        if name.startswith("lifetime.")
    ]


def note_disjoint_lives(frame: Frame, blocks: Mapping[str, Sequence[Instruction]]) -> None:
    """`blocks` starts with the entry."""
    markers = {label: _markers(instructions) for label, instructions in blocks.items()}
    allocas = {each.result for each in frame.instructions if each.opcode == "alloca"}
    if not allocas.issuperset(name for own in markers.values() for name, _ in own):
        return
    started = {name for own in markers.values() for name, starts in own if starts}
    meets: dict[str, set[str]] = {name: {name} for name in started}
    may_be_alive = {label: set[str]() for label in blocks}
    work = list(blocks)[::-1]
    while work:
        label = work.pop()
        alive = set(may_be_alive[label])
        for name, starts in markers[label]:
            if starts:
                meets[name] |= alive
                alive.add(name)
            else:
                alive.discard(name)
        for target in blocks[label][-1].labels:
            if not alive <= may_be_alive[target]:
                may_be_alive[target] |= alive
                work.append(target)
    objects = {item.name: item for item in frame.kernel.objects}
    for name in started:
        apart = (other for other in started - meets[name] if name not in meets[other])
        objects[frame.bases[name]].lives_apart_from = frozenset(map(frame.bases.__getitem__, apart))
