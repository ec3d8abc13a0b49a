"""How a kernel meets its launch, as llc and Mesa's evergreen_compute.c have it.

Constant buffer 0 holds the group counts, the global size and the local size, three words each,
then the arguments, the number of dimensions and the three global offsets.
"""

from waveproof.specs.ir import inputs
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

ARGUMENTS_OFFSET = 36
MAX_ARGUMENT_BYTES = 1 << 16

# The buffers that a fetch can name. The first three take a byte address, the last a word's number.
GLOBAL_BUFFER, CODE_BUFFER, ARGUMENT_BUFFER, RETURN_BUFFER = 1, 2, 3, 160

# The local ids are in T0.xyz and the group ids in T1.xyz: keys are 4 * register + channel.
ENTRY_STATE: dict[int, Term] = {
    **{channel: T.zext(item, 32) for channel, item in enumerate(inputs.ITEM_ID)},
    **{4 + channel: group for channel, group in enumerate(inputs.GROUP_ID)},
}

# Private memory is registers. Its byte at address n lies in register n // ROW_BYTES.
ROW_BYTES = 16
FIRST_PRIVATE_ROW = 2

# Where the hardware runs a wave. No two waves that run at once agree in both.
ENGINE_ID = T.var("engine", 8)
WAVE_SLOT_ID = T.var("wave.slot", 8)

_X, _Y, _Z = (T.zext(item, 32) for item in inputs.ITEM_ID)
_WIDTH, _HEIGHT = (inputs.segment_word("kernarg", offset) for offset in (24, 28))
# A wave is a run of its group's work-items, in the order of their ids.
_LANE = T.and_(T.add(_X, T.mul(_WIDTH, T.add(_Y, T.mul(_HEIGHT, _Z)))), 63)

# A global atomic leaves the old value in the word of RETURN_BUFFER that its channel y names.
# This numbering, one word for each running lane, is that of Mesa's sfn_shader.cpp.
RETURN_SLOT = T.add(
    T.mul(T.add(T.mul(T.zext(ENGINE_ID, 32), 256), T.zext(WAVE_SLOT_ID, 32)), 64), _LANE
)
