"""Settles which chip is meant, and finds the family of chips that serves it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from waveproof._family import CompileRequest, Family
from waveproof.specs.errors import Error

if TYPE_CHECKING:
    from waveproof.specs.ir.program import Module


def families() -> Iterator[Family]:
    from waveproof import _gcn

    yield _gcn
    from waveproof import _r600

    yield _r600


def family_of_binary(binary: bytes) -> Family:
    is_r600 = binary.startswith(b"\x7fELF\x01")  # only R600 has 32-bit objects
    return next(islice(families(), is_r600, None))


def family_of_chip(mcpu: str) -> Family:
    mcpu = CompileRequest(mcpu).mcpu
    for family in families():
        if mcpu in family.chips():
            return family
    from difflib import get_close_matches

    from waveproof.specs.objects.machines import NAMES
    from waveproof.specs.r600.chips import GRAPHICS_ONLY

    if mcpu in GRAPHICS_ONLY:
        raise Error(f"{mcpu} cannot run compute kernels, which need Evergreen or later")
    names = [name for family in families() for name in family.chips()]
    if mcpu.lower() in NAMES - {*names}:
        hint = "`waveproof chips` lists those that are"
        raise Error(f"{mcpu} is a chip that is not supported. {hint}")
    close = get_close_matches(mcpu.lower(), names, 1)
    nearest = "".join(f"; did you mean {name}?" for name in close)
    raise Error(f"unknown chip '{mcpu}'{nearest or '.'} `waveproof chips` lists them")


def architecture(triple: str) -> str:
    return triple.partition("-")[0]


def settle(request: CompileRequest, module: Module) -> CompileRequest:
    """The request with a chip and a triple that agree with each other and with the IR."""
    from waveproof.specs.llvm.spelling import split_triple

    mtriple, named = split_triple(request.mtriple)
    request = replace(request, mtriple=mtriple)
    mcpu = request.mcpu or named or module.mcpu
    if not mcpu:
        raise Error("the IR names no chip: choose one with --mcpu (`waveproof chips` lists them)")
    if " and " in mcpu:
        raise Error(f"the kernels are for {mcpu}: choose one with --mcpu")
    family = family_of_chip(mcpu)
    for triple in (request.mtriple, module.triple):
        if triple and architecture(triple) != architecture(family.TRIPLE):
            raise Error(f"the triple is {triple}, but {mcpu} needs {family.TRIPLE}")
    # A bare architecture, as from -march, leaves the OS to the IR.
    asked = request.mtriple if "-" in request.mtriple or not module.triple else ""
    triple = asked or module.triple or family.TRIPLE
    return replace(request, mcpu=mcpu, mtriple=triple)
