"""Draws the text of an instruction: mostly valid, with a fault now and then."""

from waveproof.specs.gcn.encoding import symbols
from waveproof.specs.gcn.encoding.syntax import selectable_bits, spelled_modifier
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.images import DIMENSIONS, address_sizes

SPECIALS = {
    1: "vcc_lo vcc_hi exec_lo exec_hi m0 null src_scc vccz shared_base"
    " flat_scratch_lo lds_direct s102 ttmp7",
    2: "vcc exec null shared_base src_scc flat_scratch xnack_mask"
    " s[104:105] ttmp[2:3] [s4,s5] s[1:2]",
}
CONSTANTS = """0 1 64 65 -1 -16 -17 -100 0x1234 0x8000 0xffff 0x10000 0x3c00 0x12345678 0xffffffff
    0xfffffff0 0x3f800000 0x3ff00000 0x3e22f983 0x100000000 0.0 0.5 -4.0 1.0 1.5 -0.1 0.15915494
    0.15915494309189532 1e10 1e-40 lit(1) lit(1.0) 2*3+1""".split()  # noqa: SIM905
IMMEDIATES = {
    "s_waitcnt": "vmcnt(0)|lgkmcnt(3) & vmcnt(20)|expcnt(1), lgkmcnt(15)"
    "|vmcnt(64)|vmcnt_sat(99)|lgkmcnt(16)",
    "s_delay_alu": "instid0(VALU_DEP_2)|instid1(SALU_CYCLE_3)|instskip(SKIP_4)|instid0(NEXT)",
    "s_waitcnt_depctr": "depctr_va_vdst(3)|depctr_vm_vsrc(0) depctr_sa_sdst(0)|depctr_va_vcc(2)",
    "etreg": "hwreg(HW_REG_MODE, 4, 2)|hwreg(HW_REG_HW_ID)|hwreg(HW_REG_FLAT_SCR_HI)"
    "|hwreg(63, 31, 32)|hwreg(1, 0, 0)",
    "s_sendmsg": "sendmsg(MSG_INTERRUPT)|sendmsg(MSG_GS, GS_OP_EMIT, 2)|sendmsg(MSG_GS)"
    "|sendmsg(2, 3, 1)|sendmsg(MSG_DEALLOC_VGPRS)|sendmsg(MSG_RTN_GET_TMA)"
    "|sendmsg(MSG_GS_DONE, GS_OP_NOP, 0)",
    "gpr_idx_on": "gpr_idx(SRC0,DST)|gpr_idx()",
    "s_version": "UC_VERSION_GFX10",
}
SWIZZLES = (
    'QUAD_PERM,0,1,3,2 SWAP,4 REVERSE,8 BROADCAST,4,3 BITMASK_PERM,"01pi1" SWAP,3 FFT,5 ROTATE,1,7'
)
FORMATS = """22 [BUF_FMT_32_32_FLOAT] [BUF_FMT_10_10_10_2_SINT] [BUF_NUM_FORMAT_SNORM]
    [BUF_DATA_FORMAT_16_16,BUF_NUM_FORMAT_UINT]"""
DPP_CONTROLS = """quad_perm:[3,0,1,1] row_shl:3 row_ror:15 row_mirror row_bcast:31 wave_shr:1
    row_share:0 row_xmask:9 row_newbcast:2"""
HINTS = (
    "DEFAULT LOAD_NT LOAD_LU LOAD_BYPASS STORE_HT STORE_WB STORE_NT_WB ATOMIC_NT ATOMIC_NT_RETURN"
)
FLAGS_IN_ORDER = (
    "offset",
    "offset0",
    "offset1",
    "gds",
    "glc",
    "slc",
    "dlc",
    "sc1",
    "lds",
    "done",
    "compr",
    "vm",
    "row_en",
    "wait_vdst",
    "th",
    "scope",
)


class Drawer:
    def __init__(self, random, opcode):
        self.random = random
        self.opcode = opcode
        self.values = {}

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, choices):
        return self.random.choice(choices.split() if isinstance(choices, str) else list(choices))

    def register(self, file, size):
        first = self.pick(
            (self.random.randrange(100), self.random.randrange(256 if file == "v" else 106))
        )
        if (file == "s" or self.opcode.isa.has(Feature.ALIGNED_VGPRS)) and not self.chance(0.03):
            first -= first % min(size, 4)
        size += self.chance(0.01)
        return f"{file}{first}" if size == 1 else f"{file}[{first}:{first + size - 1}]"

    def immediate(self, slot):
        if slot.field == "export":
            return self.pick("mrt0 mrt7 mrtz null pos3 pos4 prim param31 dual_src_blend1")
        if slot.field == "attribute":
            return f"attr{self.pick((0, 5, 32, 33))}.{self.pick(list('xyzw'))}"
        if slot.field == "parameter":
            return self.pick(symbols.INTERPOLATION_PARAMETERS)
        for name, forms in IMMEDIATES.items():
            if (
                name in self.opcode.name
                and self.chance(0.8)
                and self.opcode.name[-4:] not in ("scnt", "mcnt", "pcnt")
            ):
                return self.pick(forms.split("|"))
        return self.pick("0 1 7 100 0x1234")

    def operand(self, slot, form, size=None):
        size = size or slot.size
        if slot.accepts == "i":
            return self.immediate(slot)
        if slot.is_mask and form in ("e32", "dpp", "dpp8", "sdwa") and self.chance(0.8):
            return "vcc" if size == 2 else "vcc_lo"
        accepts = slot.accepts.replace("u", "")
        kind = self.pick(list("vsc" if self.chance(0.02) else accepts + "vv" * ("v" in accepts)))
        if kind == "n":
            return "off"
        if kind == "c":
            text = self.pick(CONSTANTS)
        elif kind == "s" and self.chance(0.3):
            text = self.pick(SPECIALS[min(size, 2)])
        else:
            text = self.register(kind, size)
            text += self.pick((".l", ".h")) if kind == "v" and slot.has_halves else ""
        if slot.modifier_bit & 7 and self.chance(0.15):
            text = self.pick(
                ("neg({})", "|{}|", "-|{}|", "abs({})", "sext({})" if form == "sdwa" else "neg({})")
            ).format(text)
        return text

    def vector_modifiers(self, form):
        opcode, found = self.opcode, []
        allowed = opcode.modifiers if form.startswith("e64") else {}
        has_halves = any(slot.has_halves for slot in opcode.operands)
        if "high" in allowed and self.chance(0.3):
            found.append("high")
        for name in ("op_sel", "op_sel_hi", "neg_lo", "neg_hi"):
            if name in allowed and not has_halves and self.chance(0.3):
                found.append(
                    f"{name}:[{','.join(self.pick('0 1') for _ in selectable_bits(opcode, name))}]"
                )
        if self.chance(0.15 if form.startswith(("e64", "sdwa")) else 0.01):
            found.append("clamp")
        if self.chance(0.15 if "omod" in allowed or form == "sdwa" else 0.01):
            found.append(self.pick("mul:2 mul:4 div:2"))
        found += [
            f"{name}:{self.pick('1 3 7')}"
            for name in ("cbsz", "abid", "blgp", "index_key", "bitop3")
            if name in allowed and self.chance(0.3)
        ]
        if allowed.keys() & {"byte_sel", "dst_byte_sel"} and self.chance(0.5):
            found.append(f"byte_sel:{self.random.randrange(5)}")
        found += [
            f"{name}:1" for name in ("bound_ctrl", "fi") if name in allowed and self.chance(0.3)
        ]
        if "wait_exp" in allowed:
            found.append(f"wait_exp:{self.random.randrange(8)}")
        if form == "sdwa":
            names = (
                ["dst_sel", "dst_unused"] * (opcode.format != "vopc")
                + ["src0_sel"]
                + ["src1_sel"] * (opcode.format != "vop1")
            )
            for name in names:
                choices = symbols.SDWA_UNUSED if name == "dst_unused" else symbols.SDWA_SELECTS
                found += [f"{name}:{self.pick(choices)}"] * self.chance(0.7)
        elif form.endswith("dpp"):
            found.append(self.pick(DPP_CONTROLS))
            found += [
                each
                for each in ("row_mask:0x3", "bank_mask:5", "bound_ctrl:0", "fi:1")
                if self.chance(0.3)
            ]
        elif form.endswith("dpp8"):
            found += ["dpp8:[7,6,5,4,3,2,0,1]"] + ["fi:1"] * self.chance(0.3)
        return found

    def memory_modifier(self, name):
        self.values[name] = 1
        match name:
            case "offset" if self.opcode.name == "ds_swizzle_b32":
                return f"offset:swizzle({self.pick(SWIZZLES)})"
            case "offset":
                return f"offset:{self.pick((0, 4, 2047, 2048, 4095, -4, -2048, -4096, 65535))}"
            case "offset0" | "offset1" | "wait_vdst":
                return f"{spelled_modifier(name, self.opcode)}:{self.pick((1, 15, 255))}"
            case "th":
                return f"th:TH_{self.pick(HINTS)}"
            case "scope":
                return f"scope:SCOPE_{self.pick('CU SE DEV SYS')}"
            case "format":
                return f"format:{self.pick(FORMATS)}"
            case "dmask":
                self.values[name] = self.pick((1, 1, 2, 3, 7, 15))
                return f"dmask:{self.values[name]}"
            case "dim":
                self.values[name] = self.random.randrange(len(DIMENSIONS))
                return f"dim:{self.pick(('SQ_RSRC_IMG_', ''))}{DIMENSIONS[self.values[name]][0]}"
        return spelled_modifier(name, self.opcode)

    def memory_modifiers(self):
        opcode = self.opcode
        fields = opcode.isa.encoding.formats[opcode.format].modifiers
        order = (
            sorted(fields, key=lambda name: name == "lds")
            if opcode.format in ("mubuf", "mtbuf", "mimg")
            else FLAGS_IN_ORDER
        )
        if "bvh" in opcode.name and opcode.format == "mimg":
            order = ["a16"]
        odds = {"dim": 1, "dmask": 0.9, "lds": 0.1, "compr": 0} | dict.fromkeys(
            opcode.required, 0.9
        )
        known = [name for name in order if name in opcode.modifiers or name in opcode.required]
        return [self.memory_modifier(name) for name in known if self.chance(odds.get(name, 0.3))]

    def memory_operand(self, slot, saddr):
        """Sized to suit the modifiers, or None if it is left out."""
        opcode, values, size = self.opcode, self.values, slot.size
        if slot.accepts == "i":
            return self.immediate(slot)
        if slot.field == "saddr":
            return saddr
        if slot.field == "soffset" and opcode.format == "smem":
            is_immediate = "offset" not in values and self.chance(0.5)
            return (
                self.pick("0 0x10 0xfffff -8 0x100000")
                if is_immediate
                else self.operand(slot, "").replace("off", "s3")
            )
        if slot.field == "vdst" and (
            values.get("lds") or (opcode.is_atomic and not values.get("glc"))
        ):
            return None
        if opcode.format == "mimg" and slot is opcode.operands[0] and "bvh" not in opcode.name:
            size = (
                4
                if "gather4" in opcode.name or "msaa" in opcode.name
                else values.get("dmask", 1).bit_count()
            )
            size = ((size + 1) // 2 if values.get("d16") else size) + values.get("tfe", 0)
        elif slot.field == "vdst":
            size += values.get("tfe", 0)
        elif slot.field == "vaddr" and opcode.format == "mimg":
            sizes = address_sizes(opcode, values, self.chance(0.5))
            return ", ".join(self.register("v", each) for each in sizes).join(
                "[]" if sizes[1:] else ("", "")
            )
        elif slot.field == "vaddr":
            size = {
                "global": 2 if saddr == "off" else 1,
                "scratch": int(self.chance(0.6)),
                **dict.fromkeys(
                    ("mubuf", "mtbuf"), values.get("offen", 0) + values.get("idxen", 0)
                ),
            }.get(opcode.format, size)
        return self.operand(slot, "", size) if size else "off"

    def instruction(self):
        opcode = self.opcode
        if opcode.forms:
            form = self.pick(form for form in opcode.forms if form != "dual")
            suffix = "_" + form.rstrip("8") if form == "sdwa" or self.chance(0.6) else ""
            operands, modifiers = (
                [self.operand(slot, form) for slot in opcode.operands],
                self.vector_modifiers(form),
            )
            return f"{opcode.spelling}{suffix} {', '.join(operands)} {' '.join(modifiers)}"
        modifiers = self.memory_modifiers()
        saddr = next(
            (self.operand(slot, "") for slot in opcode.operands if slot.field == "saddr"), ""
        )
        operands = filter(None, (self.memory_operand(slot, saddr) for slot in opcode.operands))
        text = f"{opcode.spelling} {', '.join(operands)} {' '.join(modifiers)}"
        return text.replace(",", "", 1) if opcode.format == "exp" else text

    def dual_half(self):
        operands = [self.operand(slot, "dual") for slot in self.opcode.operands if not slot.is_mask]
        return f"v_dual_{self.opcode.spelling[2:]} {', '.join(operands)}"
