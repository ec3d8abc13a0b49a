"""Learns one generation's opcodes from llvm-mc, by experiment.

Every opcode number is disassembled to find a specimen. Changing one operand of the specimen's text
shows which field holds it and what it accepts. Flipping one bit of its bytes shows which modifiers
it takes.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import product

from llvm_mc import Listed, LlvmMc

from waveproof.specs.gcn.encoding import formats as F
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction_set import InstructionSet

_REGISTER = re.compile(r"([vsa])(?:(\d+)|\[(\d+):(\d+)\])(\.l)?")
_TYPE = re.compile(r"(?<=_)(bf|[fiub])(\d+)(?=_|$)")
_SOURCES = ("src0", "src1", "src2")
_SCALES = ("scale0", "scale1")
# These have a register in the destination's field, and only read it.
_NO_DESTINATION = re.compile(r"s_cmpk|s_setreg|s_waitcnt|s_cbranch|.*_(store|atomic)_?")
_MATRIX = re.compile(r"v_s?mfma")
_MATRIX_MODIFIERS = {"cbsz", "abid", "blgp"}
_WAVE_MATRIX = re.compile(r"v_(s?)wmmac?_[a-z]+(\d+)_16x16x(\d+)_[a-z]+(\d+).*")
_MINUS_ONE = 0xC1
_BRANCH = re.compile(r"s_(c?branch|call|subvector)")


@dataclass
class Probed:
    """`specimen` is of the opcode's most general form, whose format is `general`."""

    format: str
    number: int
    general: F.Format
    specimen: Listed
    short: Listed | None = None
    operands: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    inline_only: int = 0  # a bit for each operand that refuses its format's literal
    used: int = 0  # bits of the specimen that have been explained

    @property
    def name(self) -> str:
        return self.specimen.mnemonic


def split(text: str) -> tuple[str, list[str], str]:
    """The mnemonic, the operands and the trailing modifiers."""
    mnemonic, _, rest = text.partition(" ")
    operands = re.split(r", (?![^(]*\))", rest) if rest else []
    if (
        not operands
        or operands[0] == "gds"
        or re.match(r"(offset|glc|sc\d|th|scope)\b", operands[0])
    ):
        return mnemonic, [], rest
    last = re.match(r"(\w+\([^)]*\)|\S+) ?(.*)", operands[-1])
    assert last
    return mnemonic, [*operands[:-1], last[1]], last[2]


def _templates(name: str, format: F.Format, isa: InstructionSet) -> Iterator[int]:
    """Field values of which at least one makes a valid instruction, the preferred first."""
    operands, modifiers = format.operands, format.modifiers
    if name.startswith("v") and "src0" in operands:
        sources = [operands[source] for source in _SOURCES if source in operands]
        choices = [(at.put(F.VGPR_CODE + 32 * n), 0) for n, at in enumerate(sources, 1)]
        choices += [(at.put(F.VGPR_CODE),) for key, at in operands.items() if key in _SCALES]
        yield from dict.fromkeys(map(sum, product(*choices)))
        if "op_sel_hi" in modifiers:  # CDNA's dot products have no other value
            yield sum(chosen for chosen, *_ in choices) | modifiers["op_sel_hi"].mask
    elif name in ("flat", "global", "scratch"):
        for saddr, glc in product((isa.encoding.no_saddr, 0), (1, 0)):
            word = operands["saddr"].put(saddr) | modifiers["glc"].put(glc)
            if name == "scratch" and isa.encoding.scratch_has_vaddr:
                yield word | isa.encoding.scratch_has_vaddr.mask
            yield word
    elif name in ("mubuf", "mtbuf"):
        yield from (modifiers["offen"].mask, modifiers["offen"].mask | modifiers["glc"].mask, 0)
        if "lds" in modifiers:
            yield modifiers["lds"].mask
    elif name == "mimg":
        yield from (modifiers["dmask"].put(dmask) for dmask in (1, 3))
        if "r128" in modifiers:
            yield modifiers["dmask"].mask | modifiers["unorm"].mask | modifiers["r128"].mask
    elif name == "ds":
        yield from (0, modifiers.get("gds", F.NO_FIELD).mask)
    elif name == "sop1":
        yield from (0, operands["ssrc0"].put(_MINUS_ONE))  # a barrier's number is no SGPR
    elif name == "sopk":
        yield from (0, operands["ssrc"].put(isa.encoding.no_saddr))  # some want null
    elif name == "sopp":
        yield from (1, 0)
    else:
        yield 0


def _starts_as(word: int, format: F.Format) -> bool:
    """llvm-mc also takes the first half of a scaled MFMA alone, which AMD's guide does not."""
    return not (word ^ format.prefix) & format.prefix_mask & 0xFFFFFFFF


def _specimens(mc: LlvmMc, isa: InstructionSet) -> dict[tuple[str, int], Listed]:
    formats = isa.encoding.formats
    found: dict[tuple[str, int], Listed] = {}
    for name, format in formats.items():
        words = [
            format.prefix | format.opcode.put(number) | template
            for template in _templates(name, format, isa)
            for number in format.opcode.values
        ]
        encodings = [word.to_bytes(format.size, "little") for word in words]
        if "literal" in format.operands:
            encodings += [data + b"\x34\x12\0\0" for data in encodings]
        for listed in mc.round_trip(encodings):
            word = listed.word
            if "/*Invalid" in listed.text:  # llvm-mc encodes some operands that it complains of
                continue
            if name == next(n for n, f in formats.items() if _starts_as(word, f)):
                found.setdefault((name, format.opcode.get(word)), listed)
    return found


def _pair_forms(specimens: dict[tuple[str, int], Listed], isa: InstructionSet) -> list[Probed]:
    """Makes one opcode of a short vector instruction and its VOP3 form."""
    formats, bases = isa.encoding.formats, isa.encoding.long_opcode_bases
    opcodes, paired = [], set()
    for (name, number), listed in specimens.items():
        probed = Probed(name, number, formats[name], listed)
        if name in bases:
            probed.short = listed
            probed.options.append("e32")
            long = specimens.get(("vop3", bases[name] + number))
            if long and long.mnemonic == listed.mnemonic:
                probed.general, probed.specimen = formats["vop3"], long
                probed.options.append("e64")
                paired.add(long)
        elif name in ("vop3", "vop3p", "vop3px", "vinterp"):
            probed.options.append("e64")
        opcodes.append(probed)
    return [probed for probed in opcodes if probed.short or probed.specimen not in paired]


class _Questions:
    """Runs an experiment twice: once to gather its lines for one batch, once with the answers."""

    def __init__(self, mc: LlvmMc, isa: InstructionSet) -> None:
        self._mc, self._aligns = mc, isa.has(Feature.ALIGNED_VGPRS)
        self._answers: dict[str, Listed | None] = {}

    def ask(self, line: str) -> Listed | None:
        return self._answers.setdefault(line, None)

    def run(
        self, experiment: Callable[[Probed], list[str]], opcodes: list[Probed]
    ) -> list[list[str]]:
        self._answers.clear()
        for probed in opcodes:
            experiment(probed)
        lines = list(self._answers)
        self._answers = dict(zip(lines, self._mc.assemble(lines), strict=True))
        return [experiment(probed) for probed in opcodes]

    def with_operand(self, listed: Listed, index: int, operand: str) -> Listed | None:
        mnemonic, operands, rest = split(listed.text)
        operands[index] = operand
        return self.ask(f"{mnemonic} {', '.join(operands)} {rest}")

    def operands(self, probed: Probed) -> list[str]:
        if probed.format == "exp":
            return ["export", *(f"data{n}:b32" for n in range(4))]
        return [
            self._operand(probed, n, text) for n, text in enumerate(split(probed.specimen.text)[1])
        ]

    def _operand(self, probed: Probed, index: int, text: str) -> str:
        register = _REGISTER.fullmatch(text)
        if not register:
            return self._other_operand(probed, index, text)
        file, _, first, last, half = register.groups()
        size = int(last) - int(first) + 1 if last else 1
        trials = {
            "v": f"v[160:{159 + size}]" if size > 1 else f"v112{half or ''}",
            "s": f"s[64:{63 + size}]",
            "a": f"a[112:{111 + size}]",
            "odd": f"v[161:{160 + size}]",
            "c": "1",
            "wide": "0x3f800000",
            "half": "0x3c00",
            "brain": "0x3f80",
            "pair": "0x12345678",
            "splat": "0x3c003c00",
            "literal": "0x1234",
        }
        answers = {
            key: self.with_operand(probed.specimen, index, trial) for key, trial in trials.items()
        }
        moved = answers[file] or answers["c"]  # another SGPR may overload the constant bus
        if not moved:
            return "?"
        name = _field_name(probed, index, file, moved.word ^ probed.specimen.word)
        accepts = "".join(key for key in "vsc" if answers[key] or key == file)
        if file == "a":
            accepts = "a"
        elif name in _SCALES:  # llvm-mc 22 takes only VGPRs, but LLVM 20 wrote the others too
            accepts = "vsc"
        elif accepts == "vc" and "fp4" in probed.name:  # llvm-mc 22 garbles the constant
            accepts = "v"
        elif probed.format == "ds" and size > 1 and answers["odd"] and self._aligns:
            accepts = "u" + accepts
        elif _MATRIX.match(probed.name) and (name, probed.name[:3]) != ("src2", "v_s"):
            accepts = accepts.replace("v", "va")  # the result and the addend move together
        inline = {
            key for key, answer in answers.items() if answer and len(answer.data) == len(moved.data)
        }
        kind = _operand_type(probed, name, size, inline, bool(answers["pair"]))
        if answers["c"] and not answers["literal"] and probed.general.takes_literal:
            probed.inline_only |= 1 << index
        if half:
            kind = kind.removeprefix("pk_").replace("32", "16")
        if name == "sdst" or (name == "soffset" and probed.format == "smem"):
            accepts = "s"
        elif probed.name.startswith("v_s_"):  # llvm-mc encodes a VGPR here, and cannot read it back
            accepts = "sc"
        usual = (
            "vsc"
            if name in _SOURCES
            else "sc"
            if name in ("ssrc0", "ssrc1")
            else file.replace("a", "v")
        )
        return f"{name}:{kind}{'.h' if half else ''}" + ("" if accepts == usual else f":{accepts}")

    def _other_operand(self, probed: Probed, index: int, text: str) -> str:
        if text == "off":
            return "saddr:b64" if probed.format == "global" else "saddr:b32"
        if text == "null":
            return "ssrc:b32"
        if text == "-1":
            return "ssrc0:b32"
        if "_prefetch_" in probed.name and index < len(split(probed.specimen.text)[1]) - 1:
            return "offset"
        if text.startswith("attr"):
            return "attribute"
        if text == "p10":
            return "parameter"
        if text == "0x1234":
            narrow = not self.with_operand(probed.specimen, index, "0x12345678")
            return "literal:" + ("f16" if narrow else "b32" if probed.format == "sopk" else "f32")
        if probed.name == "s_endpgm":
            return ""
        return "target" if _BRANCH.match(probed.name) else "imm"

    def forms(self, probed: Probed) -> list[str]:
        """Which of SDWA, DPP and dual issue a vector opcode has."""
        found, lanes = [], "quad_perm:[0,1,2,3]"
        if probed.short and not probed.operands:
            return ["e64"] if self.ask(f"{probed.name}_e64") else []
        if probed.short:
            operands = ", ".join(split(probed.short.text)[1])
            for form, tail in (("sdwa", ""), ("dpp", lanes), ("dpp", "row_newbcast:1")):
                if self.ask(f"{probed.name}_{form} {operands} {tail}") and form not in found:
                    found.append(form)
        if "e64" in probed.options:
            operands = ", ".join(split(probed.specimen.text)[1])
            if self.ask(f"{probed.name}_e64_dpp {operands} {lanes}"):
                found.append("e64_dpp")
        return found


def _field_name(probed: Probed, index: int, file: str, changed: int) -> str:
    fields = probed.general.operands
    names = [name for name, at in fields.items() if at.mask & changed and not changed & ~at.mask]
    # Of fields in one place, the first is a destination and the second is not, or is scalar.
    if not names and probed.format != "smem":
        raise SystemExit(f"no field holds operand {index} of {probed.specimen.text}")
    if probed.format.startswith("v"):
        return "sdst" if file == "s" and "sdst" in names else names[0]
    if not names:
        return "soffset"  # on gfx9 it may lie in the place of the offset
    reads_it = len(names) > 1 and names[0].endswith("dst") and _NO_DESTINATION.match(probed.name)
    return names[1] if reads_it else names[0]


def _tile(name: str, is_sparse: bool, output_bits: int, depth: int, input_bits: int) -> str:
    """On RDNA 4 no operand of a WMMA is repeated in the wave."""
    if is_sparse and name == "src2":
        return "b32"
    if name in ("vdst", "src2"):
        return f"tile{output_bits // 4}"
    return f"tile{depth * input_bits // 64 >> (is_sparse and name == 'src0')}"


def _operand_type(probed: Probed, name: str, size: int, inline: set[str], takes_pair: bool) -> str:
    """`inline` holds the trials that needed no literal. What no trial shows comes from the name."""
    mnemonic, vector = probed.name, probed.format.startswith("v")
    types = [kind + width for kind, width in _TYPE.findall(mnemonic)]
    if name == "carry" or (name, probed.format) in (("sdst", "vopc"), ("src2", "vop2")):
        return "mask"
    if name == "src2" and mnemonic.startswith("v_cndmask"):
        return "mask"
    if size == 2 and re.match(r"v_pk_\w+_[fb]32", mnemonic):
        return f"pk_{types[-1]}"
    if _MATRIX.match(mnemonic) and (size > 1 or name == "src2"):
        return f"b{32 * size}"
    if "index_key" in probed.general.modifiers and (shape := _WAVE_MATRIX.fullmatch(mnemonic)):
        return _tile(name, bool(shape[1]), *map(int, shape.groups()[1:]))
    if "_load_tr_" in mnemonic and name == "vdst" and probed.format == "global":
        return f"tile{2 * size}"
    if mnemonic.startswith("v_wmma") and name in ("vdst", "src2"):
        return "tile"
    if size == 2 and name in (*_SOURCES, "ssrc0", "ssrc1", "vdst") and (vector or name != "vdst"):
        return next((kind for kind in ("f64", "i64") if kind in types), "b64")
    if name in ("ssrc0", "ssrc1") and "half" in inline and "wide" not in inline:
        return "f16"
    if size > 1 or not (vector and types):
        return f"b{32 * size}"
    packed = mnemonic.startswith(("v_pk_", "v_dot2"))
    if name not in _SOURCES:
        result = types[0] if name == "vdst" else "b32"
        if re.match(r"v_cvt_(pk|sr)_(fp|bf)8", mnemonic):
            return "b32"
        if mnemonic.startswith("v_interp_p1"):
            return "f32"
        if result.endswith("16") and "_sad_" not in mnemonic:
            pair = mnemonic.startswith(("v_pk_", "v_cvt_pk"))
            return ("pk_" if pair else "") + (result if "f" in result else "b16")
        return "f32" if result == "f32" else "b32"
    if "_mix" in mnemonic:
        return "mix"
    if "c" not in inline:
        return "f16" if types[-1] == "f16" and not packed else "f32" if "f32" in types else "b32"
    if "splat" in inline:
        return "pk_splat_f16"
    pair = "pk_" if takes_pair or packed else ""
    if "half" in inline and "wide" not in inline:
        return pair + "f16"
    if "brain" in inline and "wide" not in inline:
        return pair + "bf16"
    if "wide" not in inline:
        return "pk_b16" if pair else "b16"
    if mnemonic.startswith("v_pk_"):
        return "pk_b16"
    is_count = re.match(r"v_(ldexp|cmpx?_class|cvt_pk_?(accum_)?u8)", mnemonic) and name != "src0"
    return "f32" if "f32" in types and mnemonic.endswith(("f32", "f16")) and not is_count else "b32"


def _candidate_modifiers(probed: Probed) -> dict[str, F.Field]:
    """Where modifiers share bits with each other or with an operand, picks those that apply."""
    name = probed.name
    unfit = (
        {"offset"}
        if re.match(r"ds_(read2|write2|wrxchg2|.*2addr)", name)
        else {"offset0", "offset1"}
    )
    unfit |= {"neg", "abs", "omod"} if name.startswith("v_bitop3") else {"bitop3"}
    unfit |= {"op_sel"} if re.match(r"v_permlane\d+_swap", name) else {"fi", "bound_ctrl"}
    if _MATRIX.match(name) and probed.format == "vop3p":
        unfit |= set(probed.general.modifiers) - _MATRIX_MODIFIERS
    elif probed.format == "vop3p":
        unfit |= _MATRIX_MODIFIERS
        unfit |= {"neg_lo", "neg_hi"} if "_mix" in name else {"neg", "abs"}
        unfit.add("op_sel" if name.startswith("v_swmmac") else "index_key")
    if "byte_sel" in probed.general.modifiers:
        selects = {"v_cvt_f32": "byte_sel", "v_cvt_sr": "dst_byte_sel"}
        own = selects.get(re.split("_[fb][pf]8", name)[0], "op_sel")
        unfit |= {"op_sel", *selects.values()} - {own}
    if "th" in probed.general.modifiers and "_atomic_" not in name:
        unfit.add("glc")
    return {
        modifier: at
        for modifier, at in probed.general.modifiers.items()
        if modifier not in unfit and not at.mask & probed.used
    }


def _flips(probed: Probed) -> Iterator[tuple[str, int, bytes]]:
    word, size = probed.specimen.word, len(probed.specimen.data)
    if probed.format == "smem" and probed.general.prefix >> 26 == 0b110000:
        word |= F.SMEM_HAS_OFFSET.mask if "soffset:b32" in probed.operands else 0
    for modifier, at in _candidate_modifiers(probed).items():
        for bit in range(at.width):
            yield modifier, bit, (word ^ at.spread(1 << bit)).to_bytes(size, "little")


def _probe_modifiers(mc: LlvmMc, opcodes: list[Probed]) -> None:
    flips = [list(_flips(probed)) for probed in opcodes]
    valid = {listed.data for listed in mc.round_trip([data for each in flips for *_, data in each])}
    for probed, each in zip(opcodes, flips, strict=True):
        allowed = dict.fromkeys(_candidate_modifiers(probed), 0)
        for modifier, bit, data in each:
            allowed[modifier] |= (data in valid) << bit
        for modifier, mask in allowed.items():
            at = probed.general.modifiers[modifier]
            # Some values of these need other operands, or are printed with a loss.
            if modifier in ("dmask", "dim", "format") or (probed.format == "ds" and mask >> 8):
                mask = (1 << at.width) - 1
            if modifier == "th" and mask:  # `glc` is the low bit of an atomic's
                mask = (1 << at.width) - 1 & ~("glc" in allowed)
            if (
                modifier == "op_sel"
            ):  # with an accumulator, llvm-mc prints a bit that it does not store
                mask |= 8 * any(re.match(r"vdst:\w+\.h", each) for each in probed.operands)
            if mask:
                probed.options.append(modifier if mask + 1 >> at.width else f"{modifier}={mask:x}")
                probed.used |= at.spread(mask)
            elif at.width == 1 and probed.specimen.word & at.mask:
                probed.options.append(f"{modifier}!")
                probed.used |= at.mask
        fixed = probed.specimen.word & ~probed.used & (1 << 8 * probed.general.size) - 1
        if fixed and probed.format.startswith("v"):
            probed.options.append(f"fixed={fixed:x}")


def _probe_dual(mc: LlvmMc, opcodes: list[Probed]) -> None:
    first, second = F.DUAL_HALVES
    base = first.prefix | first.opcode.put(8)  # a move
    words = [base | second.opcode.put(number) for number in second.opcode.values]
    encodings = [word.to_bytes(size, "little") for word in words for size in (8, 12)]
    encodings += [data[:5] + bytes([data[5] | 2]) + data[6:] for data in encodings]
    numbers = {}
    for listed in replace(mc, wave_size=32).round_trip(encodings):
        if "::" in listed.text:
            name = listed.text.split(":: ")[1].split()[0].replace("_dual", "")
            numbers[name] = second.opcode.get(listed.word)
    for probed in opcodes:
        if probed.name in numbers:
            probed.options.append(f"dual={numbers[probed.name]:x}")


def probe(mc: LlvmMc, isa: InstructionSet) -> list[Probed]:
    opcodes = _pair_forms(_specimens(mc, isa), isa)
    questions = _Questions(mc, isa)
    for probed, operands in zip(opcodes, questions.run(questions.operands, opcodes), strict=True):
        if "?" in operands:
            raise SystemExit(f"cannot explain {probed.specimen.text} on {mc.chip}: {operands}")
        probed.operands = [operand for operand in operands if operand]
        probed.used = probed.general.prefix_mask | probed.general.opcode.mask
        for operand in probed.operands:
            probed.used |= probed.general.operands[operand.split(":")[0]].mask
    for probed, forms in zip(opcodes, questions.run(questions.forms, opcodes), strict=True):
        probed.options += forms + [f"no_literal={probed.inline_only:x}"] * bool(probed.inline_only)
    _probe_modifiers(mc, opcodes)
    if isa.has(Feature.DUAL_ISSUE):
        _probe_dual(mc, opcodes)
    return opcodes
