"""The bit fields of each instruction format, for both encoding and decoding.

The positions are those of Mesa's eg_sq.h, with the two halves of a word joined. A bit that no
field names must be zero: code that sets one uses something that is not modelled.
"""

from waveproof.specs.errors import Error, Unsupported


class Format:
    def __init__(self, name: str, layout: str) -> None:
        """`layout` lists fields as `name:low:width`."""
        self.name = name
        parts = (entry.split(":") for entry in layout.split())
        self.fields = {field: (int(low), (1 << int(width)) - 1) for field, low, width in parts}
        self._named = sum(mask << low for low, mask in self.fields.values())

    def pack(self, **values: int) -> int:
        word = 0
        for field, value in values.items():
            low, mask = self.fields[field]
            if not 0 <= value <= mask:
                raise Error(f"{value} does not fit field {field} of {self.name}")
            word |= value << low
        return word

    def peek(self, word: int, field: str) -> int:
        low, mask = self.fields[field]
        return word >> low & mask

    def unpack(self, word: int) -> dict[str, int]:
        if stray := word & ~self._named:
            raise Unsupported(f"bit {stray.bit_length() - 1} of {self.name} is not modelled")
        return {field: word >> low & mask for field, (low, mask) in self.fields.items()}


_TWO_SOURCES = """select0:0:9 relative0:9:1 channel0:10:2 select1:13:9 relative1:22:1 channel1:23:2
    predicate:29:2 last:31:1 swizzle:50:3 channel:61:2"""
_THIRD_SOURCE = "select2:32:9 relative2:41:1 channel2:42:2"
_RESULT = "negate0:12:1 negate1:25:1 register:53:7 relative:60:1 clamp:63:1"

ALU = {
    "op2": Format(
        "an ALU instruction",
        f"""{_TWO_SOURCES} {_RESULT} absolute0:32:1 absolute1:33:1 updates_mask:34:1
        updates_predicate:35:1 writes:36:1 opcode:39:8""",
    ),
    "op3": Format(
        "an ALU instruction", f"{_TWO_SOURCES} {_THIRD_SOURCE} {_RESULT} negate2:44:1 opcode:45:5"
    ),
    "lds": Format("an LDS instruction", f"{_TWO_SOURCES} {_THIRD_SOURCE} escape:45:5 opcode:53:6"),
}

ALU_CLAUSE = Format(
    "an ALU clause",
    """start:0:22 buffer0:22:4 buffer1:26:4 lines0:30:2 lines1:32:2 line0:34:8 line1:42:8
    count:50:7 opcode:58:4 barrier:63:1""",
)
CONTROL = Format(
    "a control instruction",
    "target:0:24 pops:32:3 count:42:6 ends:53:1 opcode:54:8 barrier:63:1",
)
EXPORT = Format(
    "a memory export",
    """operation:4:6 indexed:13:1 acknowledged:14:1 register:15:7 index:23:7 mask:44:4 ends:53:1
    opcode:54:8 mark:62:1 barrier:63:1""",
)
FETCH = Format(
    "a fetch",
    """kind:5:2 buffer:8:8 source:16:7 source_channel:24:2 ahead:26:6 register:32:7
    select0:41:3 select1:44:3 select2:47:3 select3:50:3 format:54:6 number_format:60:2
    offset:64:16 mega_fetch:83:1""",
)
# The only kind of fetch that is modelled: unsigned integers, at an address with no base vertex.
PLAIN_FETCH = {"kind": 2, "number_format": 1}
