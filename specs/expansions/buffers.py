"""A buffer access whose resource differs among the lanes of a wave.

The instruction takes its resource and its scalar offset from scalar registers. So the lanes take
turns: in each trip of a loop, those that agree with the first make their access and leave.
"""

from dataclasses import replace
from functools import reduce

from waveproof.specs.expansions.splicing import Splicer
from waveproof.specs.ir.program import Access, Atomic, Block, Collective, Load, Phi
from waveproof.specs.terms import build as T

SCALAR_WORDS = 5  # of `Access.buffer`


def in_turns(splicer: Splicer, access: Access) -> None:
    blocks, name = splicer.blocks, f"turn{access.number}"
    header, turn, latch, done = range(len(blocks), len(blocks) + 4)
    blocks[-1].successors = (header,)
    words = dict.fromkeys(word for word in access.buffer[:SCALAR_WORDS] if word.op != "const")
    firsts = {word: T.var(f"{name}.word{n}", 32) for n, word in enumerate(words)}
    agrees = reduce(T.and_, (T.eq(word, first) for word, first in firsts.items()), T.TRUE)
    blocks.append(Block(name, successors=(turn, latch), condition=agrees))
    blocks[header].statements += [
        Collective(
            number=splicer.new_number(),
            source=access.source,
            name="amdgcn.readfirstlane",
            args=(word,),
            results=(first,),
        )
        for word, first in firsts.items()
    ]
    shared = (firsts.get(word, word) for word in access.buffer[:SCALAR_WORDS])
    own = replace(access, buffer=(*shared, *access.buffer[SCALAR_WORDS:]))
    blocks.append(Block(f"{name}.own", statements=[own], successors=(latch,)))
    blocks.append(Block(f"{name}.latch", successors=(done, header), condition=agrees))
    blocks.append(Block(f"{name}.done"))
    if isinstance(own, Load | Atomic):
        result, width = own.result, own.result.width
        own.result, kept = T.var(f"{name}.own", width), T.var(f"{name}.kept", width)
        blocks[latch].phis.append(Phi(kept, {header: T.const(0, width), turn: own.result}))
        blocks[done].phis.append(Phi(result, {latch: kept}))
