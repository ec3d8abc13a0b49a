"""The roots that a launch defines. Each keeps its value for the whole run of a work-item."""

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

ITEM_ID = tuple(T.var(f"item.{axis}", 10) for axis in "xyz")
LANE_ID = T.var("lane", 6)
WAVE_SIZE = T.var("wave.size", 32)  # the compiler and the checker bind it to the target's
HAS_OCP_BYTES = T.var("chip.ocp", 1)  # which formats fp8 and bf8 have, bound in the same way
GROUP_ID = tuple(T.var(f"group.{axis}", 32) for axis in "xyz")
WAVE_ID = T.var("wave", 5)  # within its group
# The words in which RDNA 4 has the last two group ids, and the wave's. See `hsa.packed_ids`.
GROUP_ROWS, WAVE_INFO = T.var("group.rows", 32), T.var("wave.info", 32)

KERNARG_POINTER = T.var("kernarg.pointer", 64)
DISPATCH_POINTER = T.var("dispatch.pointer", 64)
QUEUE_POINTER = T.var("queue.pointer", 64)
DISPATCH_ID = T.var("dispatch.id", 64)

# The high halves of the flat addresses at which LDS and private memory appear.
LOCAL_APERTURE = T.var("aperture.local", 32)
PRIVATE_APERTURE = T.var("aperture.private", 32)

# Where a kernel's globals were loaded. A witness places each at an offset from here.
DATA_POINTER = T.var("data.pointer", 64)

# Read-only segments. A load at a constant offset in one is no statement, but a term over words.
SEGMENTS = {"kernarg": KERNARG_POINTER, "dispatch": DISPATCH_POINTER}
DISPATCH_PACKET_SIZE = 64
HIDDEN_ARGUMENTS_SIZE = 256


def shader_word(file: str, number: int) -> Term:
    """A word of a shader's or a function's arguments, counted within the file `s` or `v`."""
    return T.var(f"{file}gpr.{number}", 32)


def shader_file(root: Term) -> str:
    """The file of a root made by `shader_word`, and nothing for any other."""
    return root.name[0] if root.width == 32 and root.name.startswith(("sgpr.", "vgpr.")) else ""


def segment_word(segment: str, offset: int) -> Term:
    """The aligned 32-bit word at byte `offset` of a segment."""
    return T.var(f"{segment}+{offset}", 32)


def segment_bytes(segment: str, offset: int, size: int) -> Term:
    first = offset & ~3
    words = [segment_word(segment, at) for at in range(first, offset + size, 4)]
    return T.extract(T.concat(*words), 8 * (offset - first), 8 * size)


def segment_place(root: Term) -> tuple[str, int] | None:
    """The segment and offset of a root made by `segment_word`."""
    segment, plus, offset = root.name.partition("+")
    if plus and segment in SEGMENTS and offset.isascii() and offset.isdigit():
        return segment, int(offset)
    return None


_UNIFORM = frozenset(
    {*GROUP_ID, *SEGMENTS.values(), QUEUE_POINTER, DISPATCH_ID, WAVE_SIZE, HAS_OCP_BYTES}
    | {LOCAL_APERTURE, PRIVATE_APERTURE, DATA_POINTER, WAVE_ID, GROUP_ROWS, WAVE_INFO}
)


def is_uniform(root: Term) -> bool:
    """Whether a launch gives `root` one value for a whole wave."""
    if shader_file(root):
        return shader_file(root) == "s"
    return root in _UNIFORM or (root.width == 32 and segment_place(root) is not None)


def is_input(root: Term) -> bool:
    return root in ITEM_ID or root is LANE_ID or shader_file(root) == "v" or is_uniform(root)
