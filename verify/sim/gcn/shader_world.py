"""What lies around a simulated shader: buffers, attributes, and whatever receives its output."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from waveproof.specs.errors import Error
from waveproof.specs.ir import shader_effects as E
from waveproof.specs.ir.program import Space
from waveproof.specs.terms import build as T
from waveproof.specs.terms.evaluate import Lanes, Program
from waveproof.specs.terms.operations import FLUSH
from waveproof.verify.sim.buffers import locate
from waveproof.verify.sim.memory import AddressSpaces, MemoryRequest

_P10, _P20, _P0 = range(3)  # as `interp.mov` numbers them
_FMA_OPERANDS = [T.var(name, 32) for name in ("factor", "coordinate", "addend")]


class Export(NamedTuple):
    """A channel that is off is None. `flags` are those of `specs.ir.shader_effects`."""

    target: int
    flags: int
    channels: tuple[int | None, ...]


@dataclass
class LaneOutput:
    """What one lane sent, in order. A message is a code and m0."""

    exports: list[Export] = field(default_factory=list)
    messages: list[tuple[int, int]] = field(default_factory=list)
    returned: tuple[int, ...] | None = None


class World(AddressSpaces):
    """`attributes[primitive, 4 * index + channel]` has the floats P10, P20 and P0."""

    def __init__(self, spaces: AddressSpaces, lanes: int, wave_size: int) -> None:
        self.memory, self.local, self.private = spaces.memory, spaces.local, spaces.private
        self.outputs = [LaneOutput() for _ in range(lanes)]
        self.attributes: Lanes = np.zeros((0, 0, 3), np.float32)
        self.flushes = False
        self._wave_size = wave_size

    def access(self, space: Space, request: MemoryRequest) -> Lanes | None:
        if not E.is_effect_name(request.kind) or not len(request.lanes):
            return super().access(space, request)
        assert request.data is not None
        words = np.ascontiguousarray(request.data).view("<u4").astype(np.uint64)
        answer = np.zeros((len(words), request.size), np.uint8)
        if request.kind.startswith(E.BUFFER):
            self._buffer(request, words, answer)
        elif request.kind.startswith("interp."):
            answer.view("<u4")[:, 0] = self._interpolate(request, words)
        else:
            for lane, row in zip(request.lanes, words.tolist(), strict=True):
                _receive(self.outputs[lane], request.kind, row)
        return answer

    def _buffer(self, request: MemoryRequest, words: Lanes, answer: Lanes) -> None:
        assert request.data is not None
        size, kind, data = (
            int(words[0, 0]),
            request.kind.removeprefix(E.BUFFER),
            request.data[:, 32:],
        )
        addresses, room = locate([*words.T[2:6], words[:, 7]], words[:, 6], size, None)
        part = MemoryRequest(kind, size, request.lanes, addresses, room=room)
        if kind != "load":
            expected = data[:, size:] if kind == "cmpxchg" else None
            part = part._replace(data=data[:, :size], expected=expected)
        if (read := super().access(Space.BUFFER, part)) is not None:
            answer[:, :size] = read

    def _interpolate(self, request: MemoryRequest, words: Lanes) -> Lanes:
        """From bit 16 on, m0 has a bit for each quad but the first that starts a new primitive."""
        attribute, m0, own = words.T[:3].astype(np.int64)
        quads = request.lanes % self._wave_size // 4
        primitive = np.array([int(bits).bit_count() for bits in m0 >> 16 & (1 << quads) - 1])
        if primitive.max() >= len(self.attributes) or attribute[0] >= self.attributes.shape[1]:
            index, channel = divmod(int(attribute[0]), 4)
            raise Error(f"attribute {index}.{'xyzw'[channel]} was not given for every primitive")
        parameters = self.attributes.view("<u4")[primitive, attribute].astype(np.uint64)
        if request.kind == E.INTERP_MOV:
            # A parameter load gives the fourth lane of a quad nothing of use.
            return np.asarray(np.choose(own, [*parameters.T, np.uint64(0xFFFFFFFF)]))
        is_first = request.kind == E.INTERP_P1
        factor = parameters[:, _P10 if is_first else _P20]
        addend = parameters[:, _P0] if is_first else words[:, 3]
        fused = Program([T.floating("fma", *_FMA_OPERANDS, mode=FLUSH * self.flushes)])
        return fused(dict(zip(_FMA_OPERANDS, (factor, words[:, 2], addend), strict=True)))[0]


def _receive(output: LaneOutput, effect: str, words: list[int]) -> None:
    if effect == E.RETURN:
        output.returned = tuple(words)
    elif effect == E.MESSAGE:
        output.messages.append((words[0], words[1]))
    else:
        target, enabled, flags, *data = words
        channels = tuple(word if enabled >> n & 1 else None for n, word in enumerate(data))
        output.exports.append(Export(target, flags, channels))
