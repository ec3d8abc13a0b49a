"""What each GCN and RDNA instruction does, as terms. The simulator and the checker share this.

A meaning is stated as plainly as it can be, so that it is often the very term that the IR gives.
The float mode is taken to be a compute kernel's: round to nearest even, IEEE and DX10 clamp on.
"""

from collections.abc import Callable, Mapping

from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.gcn.meaning import (
    control,
    cross_lane,
    masks,
    matrix,
    memory,
    scalar,
    scalar_floats,
)
from waveproof.specs.gcn.meaning.actions import Action, State, Transfer
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.gcn.meaning.masks import mask_writes
from waveproof.specs.gcn.meaning.valu import general, packed, small_floats
from waveproof.specs.terms.core import Term

__all__ = ["HANDLERS", "describe", "mask_writes"]

HANDLERS: dict[str, Handler] = {
    name: handler
    for family in (
        control,
        scalar,
        scalar_floats,
        masks,
        general,
        packed,
        small_floats,
        cross_lane,
        matrix,
        memory,
    )
    for name, handler in family.HANDLERS.items()
}


def describe(
    inst: Instruction,
    state: State,
    loaded: Callable[[Transfer], Term] | None = None,
    handlers: Mapping[str, Handler] = HANDLERS,
    context_type: type[Context] = Context,
) -> Action:
    """What `inst` does in `state`. Raises `Unsupported` for what has no meaning here.

    `loaded` gives the term for what a transfer reads. Without it that is a variable, whose name
    depends only on the transfer's position and size. A shader has `handlers` of its own, and the
    simulator a `context_type` that knows every float mode.
    """
    action = Action()
    for half in (inst, inst.second):
        if half is not None:
            context = context_type(half, state, action, loaded)
            handler = handlers.get(half.name)
            if handler is None:
                raise context.unsupported()
            handler(context)
    return action
