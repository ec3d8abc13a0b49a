"""Our objects against LLVM's tools, and LLVM's objects through our reader."""

import random
import subprocess

import pytest

from support import tool
from waveproof.backend.mc import listing
from waveproof.backend.mc.linker import link
from waveproof.backend.mc.metadata_text import parse_metadata, show_metadata
from waveproof.backend.mc.writer import DATA_SYMBOL, write_code_object
from waveproof.specs.errors import Error
from waveproof.specs.gcn.abi import descriptor as D
from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa.chips import CHIPS, Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Argument, Block, Kernel, Space
from waveproof.specs.objects.elf_reader import read_elf
from waveproof.specs.objects.elf_writer import write_elf
from waveproof.specs.objects.metadata import hsa_metadata
from waveproof.specs.objects.model import BuiltKernel, Data, Variable
from waveproof.specs.objects.reader import read_code_object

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
    kernels = []
    for name, sgprs, uses_scratch in [("k", 22, False), ("n", 28, True), ("größe 2", 59, True)]:
        kernel = Kernel(name, [Block("entry")], arguments, explicit_size=12, hidden_offset=16)
        roots = [inputs.segment_word("kernarg", 28), inputs.GROUP_ID[2], inputs.ITEM_ID[1]]
        descriptor = hsa.describe_kernel(kernel, target, roots, uses_scratch=uses_scratch)
        descriptor |= {"next_free_vgpr": 41, "next_free_sgpr": sgprs}
        metadata = hsa.kernel_metadata(kernel, target, descriptor, roots)
        kernels.append(BuiltKernel(name, bytes(code), descriptor, metadata, [(0, 4, 12)]))
    return kernels


DATA = Data(
    bytearray(b"\1\2\3" + bytes(13) + b"\4" * 8),
    align=16,
    writable=True,
    variables={"a b": Variable(range(3), True), "own": Variable(range(8, 24), False)},
    pointers={8: 2},
)


def note_of(target, kernels, version=6):
    return hsa_metadata(target, (built.metadata for built in kernels), version)


def written(target, kernels, version=6, witness=None):
    return write_code_object(
        target, kernels, DATA, note_of(target, kernels, version), version, witness
    )


@each_target
@pytest.mark.parametrize("version", [5, 6])
def test_the_listing_assembles_to_the_same_object(target, version):
    kernels = built_kernels(target)
    text = listing.header(target, version)
    for built in kernels:
        text += listing.kernel_start(built.name) + BODY.format(data=DATA_SYMBOL)
        text += listing.kernel_directives(target, built)
    text += listing.variable_directives(DATA)
    text += listing.metadata_directives(target, note_of(target, kernels, version))
    theirs = read_elf(llvm_mc(text, target))
    link(theirs)
    ours = read_elf(written(target, kernels, version))
    assert (ours.flags, ours.abi_version) == (theirs.flags, theirs.abi_version)
    for name in (".note", ".text", ".rodata", ".data"):
        assert ours.section(name).data == theirs.section(name).data, name


@each_target
def test_llvm_reads_our_object_with_no_warning(target, tmp_path):
    path = tmp_path / "k.hsaco"
    path.write_bytes(written(target, built_kernels(target), 6, lambda _: b"hints"))
    assert b".kernarg_segment_size: 272" in call("llvm-readelf-22", "--all", "--hash-symbols", path)
    assert b"s_endpgm" in call("llvm-objdump-22", "-d", "-x", "-T", path)


def test_data_references_reach_the_address_given_to_the_witness():
    target, addresses = TARGETS[2], []
    kernels = built_kernels(target)
    binary = written(target, kernels, 6, lambda given: addresses.append(given) or b"w")
    code = read_code_object(binary)
    assert code.witness == b"w"
    for built in kernels:
        entry, at = code.kernels[built.name].entry, addresses[0]
        literals = code.image[entry + 8 : entry + 12] + code.image[entry + 16 : entry + 20]
        assert entry + 4 + int.from_bytes(literals, "little", signed=True) == at
        assert code.image[at : at + len(DATA.content)] == DATA.content
        assert code.relocations == [(at + 8, at + 2)]
        assert code.variables["a b"] == (range(at, at + 3), True)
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
    ignored = set(range(128, 192)) | (set(range(390, 394)) if target.has(Feature.WAVE32) else set())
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
    shared = written(target, built_kernels(target)[:1], 6)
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
    binary = written(TARGETS[0], built_kernels(TARGETS[0]), 6)
    with pytest.raises(Error, match="for gfx900, not gfx1100"):
        read_code_object(binary, "gfx1100")


def test_metadata_text_keeps_types():
    metadata = {"a": ["y", "010", "", "it's", "a;b\n", "nan", 7, -1, 1.5, True, None, [], {3: {}}]}
    assert parse_metadata(show_metadata(metadata)) == metadata
    assert parse_metadata("a: [y, '0x10', !str 3]") == {"a": [True, 16, "3"]}
    with pytest.raises(Error, match=r"^2:\d+: bad metadata"):
        parse_metadata("a: 1\nb: ]")
