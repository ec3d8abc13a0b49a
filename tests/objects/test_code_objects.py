"""Our objects against LLVM's tools, and LLVM's objects through our reader."""

import random
import subprocess

import pytest

from support import tool
from waveproof.specs.errors import Error
from waveproof.specs.gcn import abi
from waveproof.specs.gcn.chips import CHIPS, Target
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Argument, Block, Kernel, Space
from waveproof.specs.objects import descriptor as D
from waveproof.specs.objects import listing
from waveproof.specs.objects.elf_reader import read_elf
from waveproof.specs.objects.elf_writer import write_elf
from waveproof.specs.objects.linker import link
from waveproof.specs.objects.metadata_text import parse_metadata, show_metadata
from waveproof.specs.objects.model import BuiltKernel
from waveproof.specs.objects.reader import read_code_object
from waveproof.specs.objects.writer import write_code_object

TARGETS = [
    Target(CHIPS["gfx900"], 64),
    Target(CHIPS["gfx1030"], 32),
    Target(CHIPS["gfx1100"], 32),
    Target(CHIPS["gfx1100"], 64),
]
each_target = pytest.mark.parametrize(
    "target", TARGETS, ids=lambda t: f"{t.chip.name}/{t.wave_size}"
)

BODY = """\
	s_getpc_b64 s[0:1]
	s_add_u32 s0, s0, {data}@rel32@lo+4
	s_addc_u32 s1, s1, {data}@rel32@hi+12
	s_endpgm
"""
GLOBALS = """
target triple = "amdgcn-amd-amdhsa"
@count = addrspace(1) global i32 7
@pointer = addrspace(1) global ptr addrspace(1) @count
define amdgpu_kernel void @k(i32 %n) {
  %p = load ptr addrspace(1), ptr addrspace(1) @pointer
  store i32 %n, ptr addrspace(1) %p
  ret void
}
"""


def call(name, *args, stdin=b""):
    done = subprocess.run([tool(name), *map(str, args)], input=stdin, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


def llvm_mc(text, target):
    wave = ["-mattr=+wavefrontsize64"] if target.wave_size != target.chip.wave_size else []
    options = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={target.chip.name}", "-filetype=obj", *wave]
    return call("llvm-mc-22", *options, stdin=text.encode())


def built_kernels(target):
    code = read_elf(llvm_mc(BODY.format(data="x"), target)).section(".text").data
    arguments = [
        Argument("y", 0, 8, 8, Space.GLOBAL, type_name="float*"),
        Argument("1e3 ; 'n' // é", 8, 4, 4),
    ]
    cases = [("k", b"\1\2\3", False), ("n", b"\4" * 9, True), ("größe 2", bytes(40), True)]
    kernels = []
    for name, data, writable in cases:
        kernel = Kernel(name, [Block("entry")], arguments, explicit_size=12, hidden_offset=16)
        roots = [inputs.segment_word("kernarg", 28), inputs.GROUP_ID[2], inputs.ITEM_ID[1]]
        descriptor = abi.describe_kernel(kernel, target, roots, uses_scratch=writable)
        descriptor |= {"next_free_vgpr": 41, "next_free_sgpr": 19 + len(data)}
        metadata = abi.kernel_metadata(kernel, target, descriptor, roots)
        kernels.append(
            BuiltKernel(name, bytes(code), descriptor, metadata, data, 16, writable, [(0, 4, 12)])
        )
    return kernels


@each_target
@pytest.mark.parametrize("version", [5, 6])
def test_the_listing_assembles_to_the_same_object(target, version):
    kernels = built_kernels(target)
    text = listing.header(target, version)
    for built in kernels:
        text += listing.kernel_start(built.name) + BODY.format(data=listing.data_label(built.name))
        text += listing.kernel_directives(target, built)
    theirs = read_elf(llvm_mc(text + listing.metadata_directives(target, kernels, version), target))
    link(theirs)
    ours = read_elf(write_code_object(target, kernels, version))
    assert (ours.flags, ours.abi_version) == (theirs.flags, theirs.abi_version)
    for name in (".note", ".text", ".rodata", ".data", ".bss"):
        assert ours.section(name).data == theirs.section(name).data, name


@each_target
def test_llvm_reads_our_object_with_no_warning(target, tmp_path):
    path = tmp_path / "k.hsaco"
    path.write_bytes(write_code_object(target, built_kernels(target), 6, lambda _: b"hints"))
    assert b".kernarg_segment_size: 272" in call("llvm-readelf-22", "--all", "--hash-symbols", path)
    assert b"s_endpgm" in call("llvm-objdump-22", "-d", "-x", "-T", path)


def test_data_references_reach_the_address_given_to_the_witness():
    target, addresses = TARGETS[2], {}
    kernels = built_kernels(target)
    binary = write_code_object(target, kernels, 6, lambda given: addresses.update(given) or b"w")
    code = read_code_object(binary)
    assert code.witness == b"w"
    for built in kernels:
        entry, at = code.kernels[built.name].entry, addresses[built.name]
        literals = code.image[entry + 8 : entry + 12] + code.image[entry + 16 : entry + 20]
        assert entry + 4 + int.from_bytes(literals, "little", signed=True) == at
        assert code.image[at : at + len(built.data)] == built.data
        assert any(at in extent for extent in code.writable) == built.data_writable
        assert code.kernels[built.name].metadata == built.metadata


@pytest.mark.parametrize("version", [4, 5, 6])
def test_llc_objects_load_before_and_after_either_linker(version, tmp_path):
    options = ["-mcpu=gfx900", "-filetype=obj", f"-amdhsa-code-object-version={version}"]
    relocatable = call("llc-22", *options, stdin=GLOBALS.encode())
    (tmp_path / "k.o").write_bytes(relocatable)
    call("ld.lld-22", "-shared", tmp_path / "k.o", "-o", tmp_path / "lld.so")
    elf = read_elf(relocatable)
    rewritten = write_elf(elf)
    link(elf)
    (tmp_path / "our.so").write_bytes(write_elf(elf))
    call("llvm-readelf-22", "--all", tmp_path / "our.so")
    for binary in (relocatable, rewritten, write_elf(elf), (tmp_path / "lld.so").read_bytes()):
        code = read_code_object(binary)
        assert (code.version, code.kernels["k"].descriptor["kernarg_size"] >= 4) == (version, True)
        pointers = dict(code.relocations)
        (count,) = (pointers[to] for to in pointers.values() if to in pointers)
        assert code.image[count] == 7


@each_target
def test_every_descriptor_bit_is_a_field_or_is_refused(target):
    base = D.pack_descriptor(built_kernels(target)[0].descriptor, target)
    ignored = set(range(128, 192)) | (set(range(390, 394)) if target.has("wave32") else set())
    refused = set()
    for bit in set(range(512)) - ignored:
        data = (int.from_bytes(base, "little") ^ 1 << bit).to_bytes(64, "little")
        try:
            descriptor, wanted, _ = D.unpack_descriptor(data, target.chip)
        except Error:
            refused.add(bit)
        else:
            assert D.pack_descriptor(descriptor, wanted) == data
    assert refused >= {*range(96, 128), *range(192, 352), 394, 404, *range(464, 512)}


def test_damage_is_an_error():
    target, chooser, refused = TARGETS[2], random.Random(1), 0
    shared = write_code_object(target, built_kernels(target)[:1], 6)
    relocatable = call("llc-22", "-mcpu=gfx1100", "-filetype=obj", stdin=GLOBALS.encode())
    for binary in (shared, relocatable) * 150:
        damaged = bytearray(binary)
        for _ in range(chooser.choice((1, 4, 16))):
            damaged[chooser.randrange(len(damaged))] = chooser.randrange(256)
        try:
            read_code_object(bytes(damaged))
        except Error:
            refused += 1
    assert refused > 50
    for size in range(0, len(shared), 211):
        with pytest.raises(Error):
            read_code_object(shared[:size])


def test_the_wrong_chip_is_refused():
    binary = write_code_object(TARGETS[0], built_kernels(TARGETS[0]), 6)
    with pytest.raises(Error, match="for gfx900, not gfx1100"):
        read_code_object(binary, "gfx1100")


def test_metadata_text_keeps_types():
    metadata = {"a": ["y", "010", "", "it's", "a;b\n", "nan", 7, -1, 1.5, True, None, [], {3: {}}]}
    assert parse_metadata(show_metadata(metadata)) == metadata
    assert parse_metadata("a: [y, '0x10', !str 3]") == {"a": [True, 16, "3"]}
    with pytest.raises(Error, match=r"^2:\d+: bad metadata"):
        parse_metadata("a: 1\nb: ]")
