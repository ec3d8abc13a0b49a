"""Parses what follows the operands, and the symbolic forms of immediates."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from waveproof.backend.mc.asm.assembly import Assembly
from waveproof.backend.mc.asm.expressions import Expression
from waveproof.backend.mc.asm.source import Cursor
from waveproof.specs.gcn.encoding import symbols as S
from waveproof.specs.gcn.encoding.formats import Field
from waveproof.specs.gcn.encoding.syntax import selectable_bits, spelled_modifier, temporal_hints
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.images import DIMENSIONS
from waveproof.specs.gcn.isa.opcodes import Opcode
from waveproof.specs.gcn.timing.counters import counter_limits, pack_waitcnt

_FLAGS = {
    *("glc", "slc", "dlc", "gds", "lds", "tfe", "lwe", "offen", "idxen", "unorm", "da", "r128"),
    *("a16", "d16", "sc1", "done", "compr", "vm", "row_en", "high", "clamp"),
}
_NUMBERS = (
    "cbsz",
    "abid",
    "blgp",
    "bitop3",
    "offset0",
    "offset1",
    "dmask",
    "row_mask",
    "bank_mask",
    "fi",
    "wait_exp",
    "wait_vdst",
    "wait_vm_vsrc",
    "index_key",
    "byte_sel",
    "dst_byte_sel",
)
_DPP_CONTROL = re.compile(r"(row|wave)_(sh[lr]|ro[lr]|share|xmask|bcast|newbcast)")
_MIRRORS = ("row_mirror", "row_half_mirror")
_ATTRIBUTE = re.compile(r"attr(\d{1,9})\.([xyzw])")
_SWIZZLE_LANES = 32


def _by_name(names: Sequence[str] | Mapping[int, str]) -> dict[str, int]:
    pairs = names.items() if isinstance(names, Mapping) else enumerate(names)
    return {name: value for value, name in pairs}


@cache
def _flags(opcode: Opcode) -> dict[str, str]:
    return {spelled_modifier(name, opcode): name for name in _FLAGS}


class Reader:
    """Reads the modifiers and the integer operands of one instruction."""

    def __init__(self, assembly: Assembly, cursor: Cursor, opcode: Opcode) -> None:
        self.assembly = assembly
        self.cursor = cursor
        self.opcode = opcode
        self.names = opcode.isa.symbols

    def modifier(self, operands_remain: bool) -> tuple[str, int] | None:
        """The next modifier's name and raw value, or None if an operand comes next."""
        cursor, word = self.cursor, self.cursor.token
        flag = _flags(self.opcode).get(word.removeprefix("no"), "")
        # Where an operand may stand, `done` is a symbol unless the instruction has such a flag.
        is_own = flag in self.opcode.modifiers or flag in self.opcode.required
        if flag and (is_own or not operands_remain):
            return flag, int(not cursor.take().startswith("no"))
        if word in _MIRRORS:
            return "dpp_ctrl", self._dpp_control(cursor.take(), cursor.column)
        if cursor.peek() != ":":
            return None
        column = cursor.column
        cursor.take()
        cursor.take()
        return self._valued(word, column)

    def _valued(self, word: str, column: int) -> tuple[str, int]:
        cursor, own = self.cursor, self.opcode.modifiers
        word = next((name for name in own if spelled_modifier(name, self.opcode) == word), word)
        if word in _NUMBERS and not (word == "blgp" and self.opcode.name.endswith("f64")):
            return word, self._number()
        if _DPP_CONTROL.fullmatch(word):
            return "dpp_ctrl", self._dpp_control(f"{word}:{self._number()}", column)
        match word:
            case "offset":
                is_swizzle = self.opcode.name == "ds_swizzle_b32" and cursor.accept_call("swizzle")
                return word, self._swizzle() if is_swizzle else self._number()
            case "op_sel" | "op_sel_hi" | "neg_lo" | "neg_hi":
                bits = selectable_bits(self.opcode, word)
                entries = self._list(range(2), range(1, 5))
                if any(entries[len(bits) :]):
                    raise cursor.error(f"{word} has {len(bits)} entries here", column)
                return word, sum(bit for bit, entry in zip(bits, entries, strict=False) if entry)
            case "neg" if self.opcode.name.startswith("v_mfma_f64"):
                return "blgp", self._packed(3, 1)
            case "mul" | "div":
                factor = f"{word}:{self._number()}".replace("div:1", "mul:1")
                if factor not in S.OUTPUT_MODIFIERS:
                    raise cursor.error("expected mul:2, mul:4 or div:2", column)
                return "omod", S.OUTPUT_MODIFIERS.index(factor)
            case "dst_sel" | "src0_sel" | "src1_sel":
                return word, self._named(S.SDWA_SELECTS, word)
            case "dst_unused":
                return word, self._named(S.SDWA_UNUSED, word)
            case "quad_perm":
                return "dpp_ctrl", self._packed(4, 2)
            case "dpp8":
                return word, self._packed(8, 3)
            case "bound_ctrl":
                is_plain = self.opcode.isa.has(Feature.PLAIN_BOUND_CTRL)
                return word, self._number(range(2)) | (not is_plain)
            case "dim":
                names = [name for name, _, _ in DIMENSIONS]
                return word, self._named(
                    [f"SQ_RSRC_IMG_{n}" for n in names] if "SQ" in cursor.token else names, word
                )
            case "scope" if word in own:
                return word, self._named(S.SCOPES, word)
            case "th" if word in own:
                return word, 0 if cursor.accept("TH_DEFAULT") else self._temporal_hint()
            case "format":
                return word, self._format() if cursor.accept("[") else self._number()
            case "dfmt" | "nfmt" if not self.names.buffer_formats:
                return word, self._number(range(16 if word == "dfmt" else 8), word)
        raise cursor.error(f"unknown modifier '{word}'", column)

    def _number(self, within: range | None = None, what: str = "the value") -> int:
        return self.assembly.scope.absolute(self.cursor, within, what)

    def _next_number(self, within: range, what: str) -> int:
        self.cursor.expect(",")
        return self._number(within, what)

    def _named(self, names: Sequence[str] | Mapping[int, str], what: str) -> int:
        known = _by_name(names)
        if self.cursor.token not in known:
            some = ", ".join(list(known)[:8]) + (" and others" if len(known) > 8 else "")
            raise self.cursor.error(f"invalid {what} on this chip: expected one of {some}")
        return known[self.cursor.take()]

    def _named_or_number(
        self, names: Mapping[int, str], prefix: str | tuple[str, ...], within: range, what: str
    ) -> int:
        is_named = self.cursor.token.startswith(prefix)
        return self._named(names, what) if is_named else self._number(within, f"the {what}")

    def _list(self, within: range, counts: range) -> list[int]:
        column = self.cursor.column
        self.cursor.expect("[")
        entries = [self._number(within)]
        while self.cursor.accept(","):
            entries.append(self._number(within))
        self.cursor.expect("]")
        if len(entries) not in counts:
            raise self.cursor.error(
                f"expected {'at most ' * (len(counts) > 1)}{counts[-1]} entries", column
            )
        return entries

    def _packed(self, count: int, width: int) -> int:
        lanes = self._list(range(1 << width), range(count, count + 1))
        return sum(lane << width * index for index, lane in enumerate(lanes))

    def _temporal_hint(self) -> int:
        """One value has another name at the widest scope."""
        narrow, widest = (temporal_hints(self.opcode, n) for n in (0, len(S.SCOPES) - 1))
        return self._named(widest if self.cursor.token in widest.values() else narrow, "th")

    def _dpp_control(self, text: str, column: int) -> int:
        value = _by_name(self.names.dpp_controls).get(text)
        if value is None:
            raise self.cursor.error(f"this chip has no DPP control {text}", column)
        return value

    def _format(self) -> int:
        """One unified name on RDNA, or on any chip a data format, a number format or both."""
        cursor, column = self.cursor, self.cursor.column
        unified = self.names.buffer_formats
        if cursor.token.startswith("BUF_FMT_"):
            value = self._named([f"BUF_FMT_{name}" for name in unified], "format")
        else:
            data, number = 1, 0
            for _ in range(2):
                if cursor.token.startswith("BUF_NUM"):
                    number = self._named(
                        [f"BUF_NUM_FORMAT_{n}" for n in S.NUMBER_FORMATS], "format"
                    )
                else:
                    data = self._named([f"BUF_DATA_FORMAT_{n}" for n in S.DATA_FORMATS], "format")
                if not cursor.accept(","):
                    break
            name = f"{S.DATA_FORMATS[data]}_{S.NUMBER_FORMATS[number]}"
            if unified and name not in unified:
                raise cursor.error(f"this chip has no format {name}", column)
            value = unified.index(name) if unified else data | number << 4
        cursor.expect("]")
        return value

    def _swizzle(self) -> int:
        """Most modes are a lane's new number `(lane & keep | force) ^ flip`."""

        def group(smallest: int, largest: int) -> int:
            column = self.cursor.column
            size = self._next_number(range(smallest, largest + 1), "the group size")
            if size.bit_count() != 1:
                raise self.cursor.error("the group size must be a power of two", column)
            return size

        keep, force, flip = _SWIZZLE_LANES - 1, 0, 0
        match S.SWIZZLE_MODES[self._named(S.SWIZZLE_MODES, "swizzle mode")]:
            case "QUAD_PERM":
                value = 0x8000 | sum(
                    self._next_number(range(4), "the lane") << 2 * n for n in range(4)
                )
            case "FFT":
                value = 0xE000 | self._next_number(range(_SWIZZLE_LANES), "the mask")
            case "ROTATE":
                value = 0xC000 | self._next_number(range(2), "the direction") << 10
                value |= self._next_number(range(_SWIZZLE_LANES), "the distance") << 5
            case mode:
                if mode == "BROADCAST":
                    size = group(2, _SWIZZLE_LANES)
                    keep, force = _SWIZZLE_LANES - size, self._next_number(range(size), "the lane")
                elif mode == "BITMASK_PERM":
                    keep, force, flip = self._swizzle_masks()
                else:
                    flip = (
                        group(1, _SWIZZLE_LANES // 2)
                        if mode == "SWAP"
                        else group(2, _SWIZZLE_LANES) - 1
                    )
                value = keep | force << 5 | flip << 10
        self.cursor.expect(")")
        return value

    def _swizzle_masks(self) -> tuple[int, int, int]:
        self.cursor.expect(",")
        column, pattern = self.cursor.column, self.cursor.text()
        if not re.fullmatch(r"[01pi]{5}", pattern):
            raise self.cursor.error("expected five of the characters 0, 1, p and i", column)
        keep, force, flip = (
            int("".join(str(int(c in letters)) for c in pattern), 2) for letters in ("pi", "1", "i")
        )
        return keep, force, flip

    def immediate(self, field: str) -> Expression:
        """An operand that is a plain integer. Only a branch target may be unknown yet."""
        cursor, name = self.cursor, self.opcode.name
        if field == "target":
            return self.assembly.scope.parse(cursor)
        if field == "export":
            return self._named(self.names.export_targets, "export target")
        if field == "parameter":
            return self._named(S.INTERPOLATION_PARAMETERS, "parameter")
        if field == "attribute":
            found = _ATTRIBUTE.fullmatch(cursor.token)
            if not found or int(found[1]) > S.LAST_ATTRIBUTE:
                raise cursor.error(f"expected an attribute, attr0.x to attr{S.LAST_ATTRIBUTE}.w")
            cursor.take()
            return int(found[1]) * 4 + S.CHANNELS.index(found[2])
        calls: dict[str, tuple[str, Callable[[], int]]] = {
            "hwreg": ("etreg", self._hardware_register),
            "sendmsg": ("sendmsg", self._message),
            "gpr_idx": ("gpr_idx", self._index_mode),
        }
        if cursor.token in calls and calls[cursor.token][0] in name and cursor.peek() == "(":
            read = calls[cursor.take()][1]
            cursor.take()
            value = read()
            cursor.expect(")")
            return value
        if cursor.peek() == "(" and cursor.token[0].isalpha() and cursor.token not in ("max", "or"):
            return self._counts()
        if name == "s_version" and cursor.token in S.MICROCODE_VERSIONS:
            return self._microcode_version()
        return self._number()

    def _microcode_version(self) -> int:
        value = 0
        while not value or self.cursor.accept("|"):
            value |= (
                self._named({v: n for n, v in S.MICROCODE_VERSIONS.items()}, "version") | 1 << 16
            )
        return value & 0xFFFF

    def _hardware_register(self) -> int:
        names = self.names.hardware_registers
        if (meant := self.names.aliases.get(self.cursor.token, "")) in names.values():
            names = {_by_name(names)[meant]: self.cursor.token}
        number, offset, width = (
            self._named_or_number(names, "HW_REG_", range(64), "hardware register"),
            0,
            32,
        )
        if self.cursor.token == ",":
            offset = self._next_number(range(32), "the bit offset")
            width = self._next_number(range(1, 33), "the width")
        return number | offset << 6 | width - 1 << 11

    def _message(self) -> int:
        cursor, column, is_named = (
            self.cursor,
            self.cursor.column,
            self.cursor.token.startswith("MSG_"),
        )
        messages = self.names.messages
        value = self._named_or_number(
            messages, "MSG_", range(256 if max(messages) > 15 else 16), "message"
        )
        operations = S.MESSAGE_OPERATIONS.get(messages.get(value, ""), {})
        operation, has_operation, has_stream = 0, cursor.accept(","), False
        if has_operation:
            operation = self._named_or_number(
                operations, ("GS_OP", "SYSMSG_OP"), range(8), "operation"
            )
            value |= operation << 4
            if has_stream := cursor.token == ",":
                value |= self._next_number(range(4), "the stream") << 8
        is_valid = (
            operation in operations
            if operations and has_operation
            else not (operations or has_operation)
        )
        takes_stream = operation > 0 and operations.get(operation, "").startswith("GS_")
        if is_named and (not is_valid or (has_stream and not takes_stream)):
            raise cursor.error("this message does not go with this operation or stream", column)
        return value

    def _index_mode(self) -> int:
        value = 0
        while self.cursor.token != ")" and (not value or self.cursor.accept(",")):
            value |= 1 << self._named(S.INDEX_MODES, "index mode")
        return value

    def _counts(self) -> int:
        """A list such as `vmcnt(0) & lgkmcnt(1)` or `instid0(VALU_DEP_1) | instskip(NEXT)`."""
        cursor, target = self.cursor, self.assembly.target
        limits = counter_limits(target)
        fields: dict[str, tuple[Field, Sequence[str]]] = S.IMMEDIATE_FIELDS.get(
            self.opcode.name, {}
        )
        names = (
            [*limits, *(f"{name}_sat" for name in limits)]
            if self.opcode.name == "s_waitcnt"
            else list(fields)
        )
        if not names:
            raise cursor.error("expected an integer")
        given: dict[str, int] = {}
        while cursor.token:
            column, name = cursor.column, names[self._named(names, "name")]
            plain = name.removesuffix("_sat")
            if plain in given and fields:
                raise cursor.error(f"{name} is given twice", column)
            cursor.expect("(")
            if name in fields:
                field, values = fields[name]
                given[name] = (
                    self._named(values, name) if values else self._number(field.values, name)
                )
            else:
                within = range(limits[name] + 1) if name == plain else range(1 << 62)
                given[plain] = min(self._number(within, name), limits[plain])
            cursor.expect(")")
            if (
                cursor.accept("&") or cursor.accept("|") or cursor.accept(",")
            ) and not cursor.token:
                raise cursor.error("expected a name")
        return S.pack_fields(fields, given) if fields else pack_waitcnt(target, **given)
