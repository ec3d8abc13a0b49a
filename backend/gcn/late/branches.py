"""Tidying branches, and giving every instruction its address."""

from itertools import islice, pairwise

from waveproof.backend.gcn.mir.blocks import CodeBlock
from waveproof.specs.gcn.encoding.encode import encode
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Instruction

_OPPOSITES = [("s_cbranch_scc0", "s_cbranch_scc1"), ("s_cbranch_execz", "s_cbranch_execnz")]
_OPPOSITE = dict(_OPPOSITES) | {second: first for first, second in _OPPOSITES}
_REACH = range(-(1 << 15), 1 << 15)


def _only_jumps(block: CodeBlock) -> bool:
    return len(block.instructions) == 1 and block.instructions[0].name == "s_branch"


def _only_ends(block: CodeBlock) -> bool:
    return [(each.name, each.operands) for each in block.instructions[:1]] == [("s_endpgm", ())]


def tidy_branches(blocks: list[CodeBlock]) -> list[CodeBlock]:
    """Follow jumps to jumps, and drop what cannot be reached. No body is skipped."""
    following = dict(pairwise(blocks))

    def destination(block: CodeBlock) -> CodeBlock:
        seen = set()
        while block not in seen and block.source is None:
            seen.add(block)
            if not block.instructions:
                block = following[block]
            elif _only_jumps(block) and block.target is not None:
                block = block.target
        return block

    for block in blocks:
        if block.target is not None:
            block.target = destination(block.target)
    reached, work = {blocks[0]}, [blocks[0]]
    for block in work:
        for successor in (block.target, following.get(block) if block.falls_through else None):
            if successor is not None and successor not in reached:
                reached.add(successor)
                work.append(successor)
    targets = {block.target for block in work}
    kept = [b for b in blocks if b in reached and (b.instructions or b in targets)]
    return _prefer_falling_through(kept, targets)


def _prefer_falling_through(
    blocks: list[CodeBlock], targets: set[CodeBlock | None]
) -> list[CodeBlock]:
    after: list[CodeBlock] = []  # what follows the current block, the nearest last
    for block in reversed(blocks):
        last = block.instructions[-1] if block.instructions else Instruction("")
        is_hop = len(after) > 1 and _only_jumps(after[-1]) and after[-1] not in targets
        if last.name in _OPPOSITE and is_hop and block.target is after[-2]:
            last.name, block.target = _OPPOSITE[last.name], after.pop().target
        if block.target is not None and after and block.target is after[-1]:
            block.instructions.pop()
            block.target, block.falls_through = None, True
        elif last.name == "s_branch" and block.target and _only_ends(block.target):
            block.instructions[-1], block.target = Instruction("s_endpgm"), None
        if block.instructions or block in targets:
            after.append(block)
    return after[::-1]


def run_on(blocks: list[CodeBlock]) -> None:
    """Drop the instruction that ends the wave, so that it runs on into the driver's code."""
    blocks[-1].instructions.pop()
    if not any(block.instructions for block in blocks):
        blocks[-1].instructions.append(Instruction("s_nop", (0,)))


def assemble(blocks: list[CodeBlock], target: Target) -> tuple[bytes, dict[CodeBlock, int]]:
    """The code, and the address of each block. This sets each instruction's address."""
    encoded = [encode(each, target) for block in blocks for each in _before_branch(block)]
    while True:
        starts, address, sizes = {}, 0, map(len, encoded)
        for block in blocks:
            starts[block] = address
            for instruction in _before_branch(block):
                instruction.address = (instruction.second or instruction).address = address
                address += next(sizes)
            if block.target is not None:
                block.instructions[-1].address = address
                address += 4
        if not _add_relays(blocks, starts):
            break
    code, rest = bytearray(), iter(encoded)
    for block in blocks:
        code += b"".join(islice(rest, len(_before_branch(block))))
        if block.target is not None:
            branch = block.instructions[-1]
            branch.operands = (_distance(branch.address, starts[block.target]),)
            code += encode(branch, target)
    return bytes(code), starts


def _before_branch(block: CodeBlock) -> list[Instruction]:
    return block.instructions if block.target is None else block.instructions[:-1]


def _distance(branch: int, target: int) -> int:
    return (target - branch - 4) // 4


def _add_relays(blocks: list[CodeBlock], starts: dict[CodeBlock, int]) -> bool:
    """A branch that cannot reach goes to a jump on the way, which needs no registers."""
    for block in blocks:
        if block.target is None:
            continue
        source, goal = block.instructions[-1].address, starts[block.target]
        if _distance(source, goal) in _REACH:
            continue
        address = source + (_REACH.stop * 3 if goal > source else _REACH.start * 3)
        at = max(n for n, other in enumerate(blocks) if starts[other] <= address)
        host = blocks[at]
        cut = max(1, sum(instruction.address < address for instruction in host.instructions))
        cut = min(cut, len(host.instructions) - 1)
        label = f"{host.label}_{len(blocks)}"
        rest = CodeBlock(label, host.instructions[cut:], host.target, host.falls_through)
        host.instructions[cut:] = [Instruction("s_branch", (0,))]
        host.target, host.falls_through = rest, False
        sender = rest if block is host else block
        relay = CodeBlock(f"{label}_relay", [Instruction("s_branch", (0,))], sender.target, False)
        sender.target = relay
        blocks[at + 1 : at + 1] = [relay, rest]
        return True
    return False
