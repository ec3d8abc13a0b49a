"""Whole files: directives, macros and the disassembler, against llvm-mc."""

import random
import re
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

import support
import waveproof
from support import tool
from waveproof._commands import asm as asm_command
from waveproof._commands import disasm as disasm_command
from waveproof.backend.mc import asm
from waveproof.specs.errors import Error
from waveproof.specs.gcn.isa.chips import CHIPS, Target
from waveproof.specs.objects.elf_reader import read_elf
from waveproof.specs.objects.reader import read_code_object

HSA, PAL = "amdgcn-amd-amdhsa", "amdgcn-amd-amdpal"
CASES = support.CASES

LANGUAGE = r"""
.set WIDTH, 4
BASE = WIDTH * 2 + 1 | 2
.macro load dst:req, offset=16, flags:vararg
  global_load_dword v\dst, v[0:1], off offset:\offset \flags
  .if \dst > 4
    .exitm
  .elseif \dst == 3
    s_nop 3
  .else
    .ifb \flags
      s_nop 1
    .endif
  .endif
again\@: s_cbranch_scc0 again\@
.endm
.macro countdown n
  .if \n
    s_sleep \n
    countdown \n - 1
  .endif
.endm
start: /* a comment
  over lines */ load 2
  load 3, offset=BASE // another
  load 5, 8, glc slc
  countdown 3
.irp name, add, sub
  s_\name\()_u32 s[WIDTH], s[WIDTH + 1], 'a'
.endr
.irpc digit, 12
  .rept \digit
    v_mov_b32 v\digit, .amdgcn.next_free_vgpr
  .endr
.endr
.ifndef missing
  .ifc a,a
1:  s_branch 1f
1:  s_branch 1b
  .endif
.endif
  s_mov_b64 [s6,s7], [exec_lo,exec_hi]
  s_mov_b32 s0, end - start
  s_mov_b32 s0, .amdgcn.next_free_sgpr + .amdgcn.gfx_generation_number
  s_getpc_b64 s[0:1]
  s_add_u32 s0, s0, table@rel32@lo+4
  s_addc_u32 s1, s1, table@rel32@hi+12
  s_mov_b32 s0, outside@abs32@lo
  s_mov_b32 s0, outside@gotpcrel32@lo+4
  s_mov_b32 s0, outside
  s_branch exported
  s_cbranch_execz done
done: s_mov_b32 s0, done
.p2align 4
.globl exported
exported: end: s_endpgm
.long 0xffffffff
.pushsection .rodata
.balign 8
.type table,@object
table: .quad start, exported + 8
.long outside - ., -7 / 2, 1 < 2, 010, 0b11
.short 1, -2
.byte 255
.size table, . - table
.asciz "a\tb\101"
.fill 3, 2, 0x1234
.float 1.5
.double -0.25
.uleb128 300
.sleb128 -300
.popsection
.section .scratch,"aw",@nobits
.zero 12
.previous
.weak maybe
.hidden exported
.set alias, table + 4
"""

PAL_LEGACY = """.amdgpu_hsa_kernel main
main: v_mov_b32 v6, s9
.long .kernel.vgpr_count, .kernel.sgpr_count, .option.machine_version_major
.amd_amdgpu_isa "amdgcn-amd-amdpal--gfx900"
.amd_amdgpu_pal_metadata 0x2c0b,1,0x2c0a,2,0x2c0b,4
"""
PAL_YAML = """main: s_endpgm
.amdgpu_pal_metadata
---
amdpal.pipelines:
  - .registers:
      '0x2c0a (SPI_SHADER_PGM_RSRC1_PS)': 0x40 ; a comment
...
.end_amdgpu_pal_metadata
"""
KERNEL = """.amdgcn_target "amdgcn-amd-amdhsa--{target}"
.globl k
.p2align 8
.type k,@function
k: s_getpc_b64 s[12:13]
  s_add_u32 s12, s12, table@rel32@lo+4
  s_addc_u32 s13, s13, table@rel32@hi+12
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_next_free_vgpr max(totalnumvgprs(0, vgprs), 1)
  .amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
  {more}
.end_amdhsa_kernel
.set vgprs, 9
.data
.long 7
table: .quad table
"""


def contents(binary):
    """What an object holds, whatever the order of its tables."""
    elf = read_elf(binary)

    def symbol(each):
        place = (each.section and each.section.name, each.value, each.absolute)
        return each.name, *place, each.size, each.kind, each.binding, each.visibility

    sections = {
        each.name: (
            each.kind,
            each.flags,
            each.align,
            bytes(each.data),
            sorted((r.offset, r.kind, symbol(r.symbol), r.addend) for r in each.relocations),
        )
        for each in elf.sections
    }
    return (
        elf.flags,
        elf.os_abi,
        elf.abi_version,
        sections,
        {symbol(s) for s in elf.symbols if s.name},
    )


def run(program, text, *options):
    done = subprocess.run(
        [tool(program), *options, "-o", "-"], input=text.encode(), capture_output=True, timeout=60
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def agrees(text, chip, triple=HSA, *options):
    """With llvm-mc, and again after disassembling."""
    mc = ("-filetype=obj", f"-triple={triple}", f"-mcpu={chip}", *options)
    reference = run("llvm-mc-22", text, *mc)
    assert contents(asm.assemble(text, mcpu=chip, mtriple=triple)) == contents(reference)
    listing = asm.disassemble(reference)
    assert contents(asm.assemble(listing)) == contents(reference)
    assert contents(run("llvm-mc-22", listing, *mc)) == contents(reference)
    return listing


@pytest.mark.parametrize("chip", ["gfx900", "gfx1030", "gfx1100", "gfx942"])
@pytest.mark.parametrize(
    "case", ["two_back_edges", "lds_wait_dropped", "sdiv64_narrowed", "reload_before_exec"]
)
def test_listings_of_llc(case, chip):
    ir = re.sub(r'"target-(cpu|features)"="[^"]*"', '"unused"', (CASES / f"{case}.ll").read_text())
    listing = agrees(run("llc-22", ir, f"-mcpu={chip}", f"-mtriple={HSA}").decode(), chip)
    assert ".amdhsa_kernel" in listing
    assert ".long" not in listing


ALTERNATE_MACROS = r"""
.altmacro
.macro entry size, step=7
tile_\size\()_\step:
  .ascii "size|step&x|sizes"
  .byte size
.endm
.macro text words
  .ascii "\words"
.endm
rows = 3
entry %rows*4
entry %(rows + 1), %rows
entry 5 %rows
text <a b, !>c>
.irp each, %rows, 2
  .byte \each
.endr
.noaltmacro
.macro plain size
  .ascii "size"
.endm
plain 1
"""
COUNTS_AND_BRANCHES = """
  v_accvgpr_write_b32 a5, v0
  v_mov_b32 v2, 0
  s_cbranch_scc1 65534
  .long .kernel.agpr_count, .kernel.vgpr_count
"""


def test_alternate_macros():
    agrees(ALTERNATE_MACROS, "gfx1030")


def test_counts_of_accumulators_and_unsigned_branches():
    theirs = run(
        "llvm-mc-22", COUNTS_AND_BRANCHES, "-filetype=obj", "-triple=amdgcn", "-mcpu=gfx942"
    )
    ours = asm.assemble(COUNTS_AND_BRANCHES, mcpu="gfx942", mtriple="amdgcn--")
    assert read_elf(ours).section(".text").data == read_elf(theirs).section(".text").data


def test_symbols_from_the_command_line():
    def assembled(text, *options):
        words = ["-", "--mcpu", "gfx1100", *options]
        return CliRunner().invoke(asm_command.command, words, text)

    given = assembled("s_mov_b32 s0, A + B", "--defsym", "A=0x10", "-defsym=B=-2").stdout_bytes
    assert contents(given) == contents(assembled("A=16\nB=-2\ns_mov_b32 s0, 14").stdout_bytes)
    assert "NAME=INTEGER" in assembled("", "--defsym", "A").stderr


def test_the_language():
    assert ".long 0xffffffff" in agrees(LANGUAGE, "gfx1030")


@pytest.mark.parametrize("text", [PAL_LEGACY, PAL_YAML], ids=["legacy", "yaml"])
def test_pal(text):
    assert "pal_metadata" in agrees(text, "gfx900", PAL)


def test_the_descriptor_chooses_wave64():
    text = (
        KERNEL.format(target="gfx1100", more=".amdhsa_wavefront_size32 0")
        + ".text\nv_cmp_eq_u32 vcc, 0, v0"
    )
    assert "vcc, 0, v0" in agrees(text, "gfx1100", HSA, "-mattr=+wavefrontsize64")


def test_xnack_off_frees_its_registers():
    agrees(
        KERNEL.format(target="gfx900:xnack-", more=".amdhsa_reserve_flat_scratch 0"),
        "gfx900",
        HSA,
        "-mattr=-xnack",
    )


def test_a_linked_object_can_be_edited():
    def table(binary):
        code = read_code_object(binary)
        kernel = code.kernels["k"]
        image = code.image[kernel.entry :]
        pc = image.index(asm.assemble_code("s_getpc_b64 s[12:13]", kernel.target)) + 4
        address = kernel.entry + pc + int.from_bytes(image[pc + 4 : pc + 8], "little", signed=True)
        assert code.relocations == [(address, address)]
        return code.image[address - 4]

    linked = asm.assemble(KERNEL.format(target="gfx1100", more=""), link=True)
    edited = asm.disassemble(linked).replace("\nk:\n", "\nk:\n.fill 2000, 4, 0xbf800000\n")
    assert table(linked) == table(asm.assemble(edited, link=True)) == 7


def test_a_no_op_has_its_address_like_any_instruction():
    binary = asm.assemble("v_nop\ns_nop 0\ns_nop 0\ns_nop 1\ns_nop 0\ns_endpgm", mcpu="gfx950")
    found = re.findall(r"s_nop (\d) +; (\w+)", asm.disassemble(binary))
    assert found == [("0", "0x4"), ("0", "0x8"), ("1", "0xc"), ("0", "0x10")]


@pytest.mark.parametrize("chip", ["gfx900", "gfx1030", "gfx1100"])
def test_random_words_survive_disassembly(chip):
    source = random.Random(3)
    words = [
        source.getrandbits(32) & source.choice((-1, source.getrandbits(32))) for _ in range(1500)
    ]
    binary = asm.assemble("\n".join(f".long {word}" for word in words), mcpu=chip)
    listing = asm.disassemble(binary)
    assert listing.count("\n\tv_") > 300
    assert contents(asm.assemble(listing)) == contents(binary)


def test_included_files_and_source_lines(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "wait.inc").write_text(".macro wait\n  s_waitcnt 0\n.endm\n")
    text = '.include "wait.inc"\ns_nop 0\nwait\n'
    with pytest.raises(Error, match="cannot find the file 'wait.inc'"):  # noqa: RUF043
        asm.assemble(text, mcpu="gfx900")
    lines = asm.assemble_with_lines(text, mcpu="gfx900", include_dirs=[tmp_path / "lib"]).lines
    wait = lines[".text", 4]
    assert (Path(wait.filename).name, wait.number, wait.outermost.number) == ("wait.inc", 2, 3)


@pytest.mark.parametrize("text", ['.include "x"', "s_mov_b32 s0, outside", ".data\n.long 1"])
def test_a_snippet_stands_alone(text):
    with pytest.raises(Error, match=r"no file can be included|may not refer"):
        asm.parse_instructions(text, Target(CHIPS["gfx900"], 64))


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (".macro m\nm\n.endm\nm", 2, "nested more than 100 deep"),
        (".macro m a\nm \\a\\a\\a\\a\n.endm\nm x", 2, "expand to more than"),
        (".rept 2000000\n.endr", 1, "out of range"),
        (".macro m a:req\n.endm\nm", 3, "needs a value for 'a'"),
        ("\n.if 1", 2, "no .endif"),
        (".if 1\n.else\n.else\n.endif", 3, "does not follow an .if"),
        (".rept 2\ns_nop 0", 1, "no .endr"),
        (".endm", 1, "misplaced directive"),
        ("a:\na:", 2, "already defined"),
        ("s_branch nowhere", 1, "undefined label 'nowhere'"),
        ("s_branch far\n.zero 0x20000\nfar:", 1, "does not reach"),
        (".set a, b\n.set b, a\n.long a", 3, "in terms of itself"),
        (".long 1 / 0", 1, "division by zero"),
        (".long " + "(" * 5000, 1, "nested too deeply"),
        (".byte 256", 1, "does not fit"),
        (".fill 0x10000000, 8", 1, "larger than the limit"),
        (".bss\ns_nop 0", 2, "only zeros"),
        ('.amdgcn_target "amdgcn-amd-amdhsa--gfx900"', 1, "not the one asked for"),
        (".amd_amdgpu_pal_metadata 1, 2", 1, "needs the triple"),
        (".set .amdgcn.next_free_vgpr, x\nv_mov_b32 v0, 0", 2, "must be an absolute"),
        (".amdhsa_kernel k\n.end_amdhsa_kernel", 1, "needs .amdhsa_next_free_vgpr"),
        (KERNEL.format(target="gfx1100", more=".amdhsa_ieee_mode 2"), 14, "cannot be 2"),
        (".amdgpu_metadata\na: 1\n b: [\n.end_amdgpu_metadata", 3, "bad metadata"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_errors_name_their_line(text, line, message):
    with pytest.raises(Error, match=rf"^k\.s:{line}:\d+: error: .*{message}"):
        asm.assemble(text, mcpu="gfx1100", filename="k.s")


def test_damaged_text_is_refused_cleanly():
    source, refused = random.Random(4), 0
    pieces = re.findall(r"\w+|\s+|.", LANGUAGE + KERNEL.format(target="gfx1030", more=""))
    for _ in range(150):
        damaged = list(pieces)
        damaged[source.randrange(len(pieces))] = source.choice(
            [*pieces, "", "-1", "1e999", "é", '"']
        )
        try:
            asm.assemble("".join(damaged), mcpu="gfx1030")
        except Error:
            refused += 1
    assert refused > 50


def test_the_commands(tmp_path):
    source, runner = tmp_path / "k.s", CliRunner()
    source.write_text(KERNEL.format(target="gfx1100", more=""))
    assert runner.invoke(asm_command.command, [str(source), "--link"]).exit_code == 0
    assert (tmp_path / "k.hsaco").read_bytes() == waveproof.assemble(source, link=True)
    assert (
        "s_getpc_b64 s[12:13]"
        in runner.invoke(disasm_command.command, [str(tmp_path / "k.hsaco")]).output
    )
