"""Bundles, libraries and folders, and what the commands make of many objects."""

import json
import os
import pty
import random
import struct
import subprocess
import zlib
from functools import cache
from pathlib import Path

import pytest
import yaml
import zstandard

import waveproof
from support import ROOT, spawn, tool
from waveproof.specs.objects.reader import read_code_object
from waveproof.specs.objects.source_lines import SourceLines

GFX803 = 0x2A
PAIR = "ds_read_b32 v1, v0\nv_mov_b32 v2, v1\n"


@cache
def saxpy(mcpu):
    return waveproof.compile(ROOT / "examples/saxpy.ll", mcpu=mcpu).binary


def faulty(mcpu="gfx1030", count=1):
    text = (
        f".type bad,@function\nbad:\n{PAIR * count}s_endpgm\n.type good,@function\ngood: s_endpgm"
    )
    return waveproof.assemble(text, mcpu=mcpu)


def unsupported():
    return saxpy("gfx900")[:48] + bytes([GFX803]) + saxpy("gfx900")[49:]


def bundle(**objects):
    entries = {"host-x86_64-unknown-linux-gnu-": b""}
    entries |= {f"hipv4-amdgcn-amd-amdhsa--{mcpu}": binary for mcpu, binary in objects.items()}
    head, body = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries)), b""
    for name, binary in entries.items():
        head += struct.pack("<QQQ", 4096 + len(body), len(binary), len(name)) + name.encode()
        body += binary + bytes(-len(binary) % 4096)
    return head.ljust(4096, b"\0") + body


def compressed(data, version=3, method=1):
    packed = zstandard.compress(data) if method else zlib.compress(data)
    sizes = {
        1: struct.pack("<IQ", len(data), 0),
        2: struct.pack("<IIQ", 24 + len(packed), len(data), 0),
        3: struct.pack("<QQQ", 32 + len(packed), len(data), 0),
    }
    return b"CCOB" + struct.pack("<HH", version, method) + sizes[version] + packed


def library(*bundles, section=".hip_fatbin"):
    Path("fat").write_bytes(b"".join(each + bytes(-len(each) % 4096) for each in bundles))
    text = f'.section {section},"a"\n.incbin "fat"\n'
    command = [tool("llvm-mc-22"), "-triple=x86_64-linux", "-filetype=obj", "-o", "lib.so"]
    subprocess.run(command, input=text.encode(), check=True)


@pytest.mark.parametrize("method", [0, 1])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_library_gives_the_objects_of_each_bundle(cli, version, method):
    first = bundle(gfx900=saxpy("gfx900"), gfx803=unsupported())
    library(first, compressed(bundle(gfx1030=faulty()), version, method), first)
    found = list(waveproof.code_objects("lib.so"))
    assert [each.mcpu for each in found] == ["gfx900", "gfx803", "gfx1030", "gfx900", "gfx803"]
    assert (found[0].binary, found[2].binary) == (saxpy("gfx900"), faulty())
    assert len({each.name for each in found}) == 5


def test_a_batch_names_what_it_skips(cli):
    library(bundle(gfx900=saxpy("gfx900"), gfx803=unsupported()), bundle(gfx1030=faulty(count=5)))
    code, out, _ = cli("check lib.so")
    assert code == 1
    assert b"(1:gfx803): skipped: gfx803 is not supported" in out
    assert b"(2:gfx1030): refuted (gfx1030, 2 kernels, 5 faults)" in out
    assert out.count(b"[use-before-wait] in bad") == 1 and b"5 of this cause" in out
    assert out.endswith(b"3 objects: 1 proved, 1 refuted, 1 skipped\n")
    assert cli("check lib.so --all").text.count("[use-before-wait]") == 5
    assert cli("check lib.so --jobs 2") == cli("check lib.so")
    for options in ("--mcpu gfx900", "--kernel g*", "--allow use-before-wait"):
        assert cli(f"check lib.so {options}").code == 0
    objects = json.loads(cli("check lib.so --json").out)["objects"]
    assert [each["status"] for each in objects] == ["proved", "skipped", "refuted"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("check other.bundle", "skipped were gfx803"),
        ("check other.co", "unsupported chip (gfx803)"),
        ("check k.bundle --mcpu gfx1100", "no code for gfx1100"),
        ("check k.bundle --kernel absent", "no kernel that matches absent"),
        ("check empty", "holds no code"),
        ("check k.bundle --sarif k.bundle", "would overwrite"),
        ("check . --sarif k.bundle", "would overwrite"),
        ("disasm . -o k.bundle", "would overwrite"),
        ("disasm k.bundle --kernel absent -o out", "no kernel that matches absent"),
        ("metadata k.bundle --kernel absent", "no kernel that matches absent"),
        ("disasm lib.so", "no HIP code"),
        ("check lib.so", "no HIP code"),
    ],
)
def test_refusals(cli, line, message):
    Path("k.bundle").write_bytes(before := bundle(gfx900=saxpy("gfx900")))
    Path("other.bundle").write_bytes(bundle(gfx803=unsupported()))
    Path("other.co").write_bytes(unsupported())
    Path("empty").mkdir()
    library(before, section=".rodata")
    code, _, err = cli(line)
    assert code == 2 and message in err
    assert Path("k.bundle").read_bytes() == before and not Path("out").exists()


def test_a_folder_and_many_paths(cli):
    Path("cache/A").mkdir(parents=True)
    Path("cache/A/k.hsaco").write_bytes(saxpy("gfx942"))
    Path("cache/A/k.json").write_text("{}")
    Path("cache/link").symlink_to("A/k.hsaco")
    Path("cache/round").symlink_to(".")
    assert cli("check cache").text.endswith("1 object: 1 proved\n")
    Path("cache/A/cut.hsaco").write_bytes(saxpy("gfx942")[:-700])
    code, out, _ = cli("check cache")
    assert code == 2 and b"damaged" in out and out.endswith(b"1 proved, 1 refused\n")
    Path("bad.s").write_text(f'.amdgcn_target "amdgcn-amd-amdhsa--gfx900"\n{PAIR}s_endpgm')
    assert cli("check cache bad.s").code == 1


def test_progress_on_a_terminal_takes_nothing_from_a_redirected_output(cli):
    Path("k.bundle").write_bytes(bundle(gfx1030=faulty(count=400)) * 6)
    near, far = pty.openpty()
    process = spawn("check k.bundle", stdout=subprocess.PIPE, stderr=far)
    out, _ = process.communicate(timeout=100)
    os.close(far), os.close(near)
    assert out.count(b": refuted (gfx1030") == 6


def test_damaged_bundles_are_refused_cleanly(tmp_path):
    rng, plain, path = random.Random(1), bundle(gfx1030=faulty()), tmp_path / "k.bundle"
    refused = 0
    for whole in (plain, compressed(plain), compressed(plain, 1, 0)) * 60:
        data = bytearray(whole[: rng.choice((len(whole), rng.randrange(1, len(whole))))])
        data[rng.randrange(min(len(data), 150))] = rng.randrange(256)
        path.write_bytes(data)
        try:
            list(waveproof.code_objects(path))
        except waveproof.Error:
            refused += 1
    assert refused > 60


def test_the_api_takes_a_bundle_that_leaves_no_choice():
    both = bundle(gfx900=saxpy("gfx900"), gfx1030=faulty())
    assert waveproof.check(both, mcpu="gfx1030").status == "refuted"
    with pytest.raises(waveproof.Error, match="several code objects"):
        waveproof.check(both)


def test_disasm_and_metadata_take_bundles(cli):
    data = bundle(gfx900=saxpy("gfx900"), gfx803=unsupported(), gfx1030=faulty())
    code, out, err = cli("disasm -", stdin=compressed(data))
    assert code == 0 and "gfx803 is not supported" in err
    assert waveproof.disassemble(saxpy("gfx900")).encode() in out and b"bad:" in out
    chosen = cli("disasm - --kernel g*", stdin=data).text
    assert chosen.split()[2:4] == ["good:", "s_endpgm"] and "bad" not in chosen
    notes = list(yaml.safe_load_all(cli("metadata - --kernel sax*", stdin=data).out))
    assert [note["amdhsa.kernels"][0][".name"] for note in notes] == ["saxpy", "saxpy"]


def test_unused_fields_survive_a_listing(cli):
    text = ".type k,@function\nk: .long 0xd72c0000, 0x02020100"
    binary = waveproof.assemble(text, mcpu="gfx1100")
    again = waveproof.assemble(waveproof.disassemble(binary))
    assert read_code_object(again).image == read_code_object(binary).image
    assert "\tv_mul_lo_u32 v0, v0, v0 " in cli("disasm - --kernel k", stdin=binary).text


def test_mattr_says_that_xnack_is_off(cli):
    text = "s_load_dword s6, s[4:5], 8\ns_load_dword s4, s[4:5], 0\ns_endpgm"
    for mattr, codes in ((None, [1, 0]), ("+xnack", [1, 1])):
        binary = waveproof.assemble(text, mcpu="gfx900", mattr=mattr)
        assert [
            cli(f"check - {more}", stdin=binary).code for more in ("", "--mattr -xnack")
        ] == codes
    anywhere = waveproof.assemble(text, mcpu="gfx900")
    assert "only with XNACK off" in cli("check - --mattr -xnack", stdin=anywhere).text


@pytest.mark.parametrize("is_linked", [False, True])
@pytest.mark.parametrize("version", [4, 5])
def test_source_lines_come_from_debug_information(cli, version, is_linked):
    first = '.section .text.a,"ax"\n.type a,@function\na: s_endpgm\n'
    Path("k.s").write_text(f'{first}.section .text.b,"ax"\n.type b,@function\nb:\n{PAIR}s_endpgm\n')
    options = f"-triple=amdgcn-amd-amdhsa -mcpu=gfx900 -g -dwarf-version={version} -filetype=obj"
    subprocess.run([tool("llvm-mc-22"), *options.split(), "k.s", "-o", "k.o"], check=True)
    if is_linked:
        subprocess.run([tool("ld.lld-22"), "-shared", "k.o", "-o", "k.o"], check=True)
    code, out, _ = cli("check k.o --sarif out.sarif")
    assert code == 1 and b"(k.s:8) reads v1" in out and b"(k.s:7) may still" in out
    (run,) = json.loads(Path("out.sarif").read_text())["runs"]
    (fault,) = [each for each in run["results"] if each["level"] == "error"]
    place = fault["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]) == ("k.s", {"startLine": 8})
    assert {"id": fault["ruleId"]} in run["tool"]["driver"]["rules"]
    assert SourceLines(Path("k.o").read_bytes()).at(1 << 20) is None
