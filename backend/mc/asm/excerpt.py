"""The instructions of one kernel, to read. Unlike a whole listing, this need not assemble again."""

from collections.abc import Iterator

from waveproof.specs.errors import Error
from waveproof.specs.gcn.encoding.decode import decode
from waveproof.specs.gcn.encoding.syntax import show
from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing.footprint import immediate
from waveproof.specs.objects.model import CodeObject, LoadedKernel

COMMENT_COLUMN = 64


def kernel_text(code: CodeObject, kernel: LoadedKernel) -> str:
    """Its addresses are those that `check` names."""
    found = dict(_instructions(code, kernel))
    goals = {
        address: address + each.size + 4 * immediate(each)
        for address, each in found.items()
        if each and has_trait(each.name, Trait.BRANCH | Trait.JUMP)
    }
    labels = {goal: f".L{goal:x}" for goal in goals.values() if goal in found}
    lines = [f"{ascii(kernel.name)[1:-1]}:\n"]
    for address, each in found.items():
        if address in labels:
            lines.append(f"{labels[address]}:\n")
        if each is None:
            text = f".long {int.from_bytes(code.image[address : address + 4], 'little'):#010x}"
        else:
            text = show(each, kernel.target, labels.get(goals.get(address, -1)))
        lines.append(f"\t{text:<{COMMENT_COLUMN}} ; {address:#x}\n")
    return "".join(lines)


def _instructions(
    code: CodeObject, kernel: LoadedKernel
) -> Iterator[tuple[int, Instruction | None]]:
    address = kernel.entry
    while address + 4 <= kernel.entry + kernel.size:
        try:
            instruction = decode(code.image, address, kernel.target)
        except Error:
            instruction = None
        yield address, instruction
        address += instruction.size if instruction else 4
