"""The Evergreen and Northern Islands chips, as rows of data.

The features are:

trans_slot       a fifth ALU slot, t, that alone runs the transcendental operations
fma              a fused multiply-add
end_instruction  a program ends with CF_END, and not with a bit of its last instruction
store_dword      words are stored by STORE_DWORD, and not by STORE_RAW
mega_fetch       a fetch says how many bytes to read ahead
push_bug         ALU_PUSH_BEFORE can fail when the stack is at the edge of an entry
loop_push_bug    ALU_PUSH_BEFORE can fail inside two or more loops
"""

from dataclasses import dataclass

from waveproof.specs.errors import Error


@dataclass(frozen=True)
class Chip:
    """`stack_reserve` is the spare elements that Mesa or LLVM keeps on a stack that is in use."""

    name: str
    elf_machine: int
    features: frozenset[str]
    stack_reserve: int = 1
    wave_size: int = 64
    local_size: int = 32768

    def has(self, feature: str) -> bool:
        return feature in self.features

    @property
    def loop_elements(self) -> int:
        """What a loop takes on the stack, where a push takes one element."""
        return 256 // self.wave_size


_EVERGREEN = frozenset({"trans_slot", "mega_fetch"})
_SMALL = _EVERGREEN | {"push_bug"}
_CAYMAN = frozenset({"fma", "end_instruction", "store_dword", "loop_push_bug"})

CHIPS: dict[str, Chip] = {
    chip.name: chip
    for chip in (
        Chip("cedar", 0x08, _SMALL, wave_size=32),
        Chip("cypress", 0x09, _EVERGREEN | {"fma"}),
        Chip("juniper", 0x0A, _EVERGREEN),
        Chip("redwood", 0x0B, _SMALL),
        Chip("sumo", 0x0C, _SMALL),
        Chip("barts", 0x0D, _SMALL, stack_reserve=2),
        Chip("turks", 0x0E, _SMALL, stack_reserve=2),
        Chip("cayman", 0x0F, _CAYMAN, stack_reserve=2, local_size=32640),
        Chip("caicos", 0x10, _SMALL, stack_reserve=2),
    )
}

# These have the same ALU groups, but cannot store to memory from a kernel.
GRAPHICS_ONLY = ("r600", "r630", "rs880", "rv670", "rv710", "rv730", "rv770")


def find_chip(name: str) -> Chip:
    if name in GRAPHICS_ONLY:
        raise Error(f"{name} cannot run compute kernels, which need Evergreen or later")
    if name not in CHIPS:
        raise Error(f"unknown chip {name!r} for the r600 triple; known: {', '.join(CHIPS)}")
    return CHIPS[name]
