"""Whole-wave mode, stated with the lanes of the group alone.

What leads from `set.inactive` to `strict.wwm` is computed as if every lane of the wave took part.
Here each work-item computes for itself what the lanes that it reads would have had, down to each
`set.inactive`, where it fetches that lane's operand. So no lane is ever switched on. The price is
a fetch for each lane on which the result depends.
"""

from functools import cache

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import inputs, lanes
from waveproof.specs.ir.builder import Reading
from waveproof.specs.ir.intrinsics import INTRINSICS
from waveproof.specs.ir.program import Collective
from waveproof.specs.llvm.lower.frame import Frame
from waveproof.specs.llvm.lower.lanes.words import LAST_LANE, ballot, emit, scalars_of, words_of
from waveproof.specs.llvm.syntax import Instruction
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder

_MAX_FETCHES = 1024
_SET_INACTIVE = "amdgcn.set.inactive"
_NO_PERMUTE = lanes.WaveShape(0, 0)  # only a permute asks for the wave's shape
_FETCHED = T.var("fetched", lanes.FETCHED_WIDTH)


def set_inactive(frame: Frame, instruction: Instruction) -> None:
    """Each word is a phi of just the first operand, so that it can be found until it is tidied."""
    builder = frame.builder
    own, idle = (frame.defined(operand, "an operand") for operand in instruction.operands)
    before, block = builder.current, builder.new_block()
    builder.jump(block)
    builder.current, marks = block, []
    for word, otherwise in zip(words_of(own), words_of(idle), strict=True):
        phi = builder.phi(32)
        phi.incoming = {before: word}
        marks.append(phi.result)
        # This statement has no result, so it is dropped then too.
        args = phi.result, word, otherwise
        builder.emit(Collective(number=0, name=_SET_INACTIVE, args=args))
    frame.values[instruction.result] = scalars_of(marks, own)


class _Region:
    """The collectives that one block of the IR has so far, which all have the same group."""

    def __init__(self, frame: Frame) -> None:
        self._builder = builder = frame.builder
        name = builder.blocks[builder.current].name
        self._defining = {
            each.args[0] if each.name == _SET_INACTIVE else each.results[0]: each
            for block in builder.blocks
            if block.name == name
            for each in block.statements
            if isinstance(each, Collective) and (each.results or each.name == _SET_INACTIVE)
        }
        self._members = ballot(builder, T.TRUE)
        self._root_in = cache(self._work_out)

    def value_in(self, term: Term, lane: Term) -> Term:
        """What `term` is in the lane of a six-bit number."""
        roots = [each for each in postorder([term]) if each.op == "var"]
        return T.substitute(term, {root: self._root_in(root, lane) for root in roots})

    def _work_out(self, root: Term, lane: Term) -> Term:
        if root is inputs.LANE_ID:
            return lane
        if inputs.is_uniform(root):
            return root
        if self._root_in.cache_info().currsize > _MAX_FETCHES:
            raise Unsupported("a value in whole-wave mode depends on too many lanes")
        statement = self._defining.get(root)
        action = INTRINSICS[statement.name].meaning if statement else ""
        if statement and action == "set-inactive":
            return self._operand_in(statement.args[1], statement.args[2], lane)
        if statement is None or action not in lanes.GATHERS or action == "pull":
            raise Unsupported(
                "whole-wave mode is supported only for arithmetic and moves between lanes,"
                " from a set.inactive in the same block"
            )
        value, *controls = statement.args
        gather = lanes.GATHERS[action](_NO_PERMUTE, *controls)
        source = T.extract(T.and_(self.value_in(gather.source, lane), LAST_LANE), 0, 6)
        fetched = T.concat(self.value_in(value, source), T.TRUE)
        old = T.var("old", 32)
        known = {_FETCHED: fetched, inputs.LANE_ID: lane}
        known[old] = self.value_in(gather.old, lane) if gather.old else old
        return T.substitute(gather.finish(_FETCHED, old), known)

    def _operand_in(self, own: Term, otherwise: Term, lane: Term) -> Term:
        if lane is inputs.LANE_ID:
            return own
        builder = self._builder
        fetched = emit(builder, "amdgcn.wave.shuffle", builder.root, own, T.zext(lane, 32))
        is_member = T.extract(T.lshr(self._members, T.zext(lane, 64)), 0, 1)
        return T.ite(is_member, fetched, self.value_in(otherwise, lane))


def leave(frame: Frame, instruction: Instruction) -> None:
    """Poison is not followed through the mode, so its result is never a counterexample."""
    region, value = _Region(frame), frame.value(instruction.operands[0])
    frame.values[instruction.result] = tuple(region.value_in(v, inputs.LANE_ID) for v in value)
    if frame.builder.reading is Reading.STRICT:
        frame.poisons[instruction.result] = (T.TRUE,) * len(value)
