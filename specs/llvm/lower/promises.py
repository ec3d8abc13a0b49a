"""When a value breaks what attributes, metadata or the flags of an address promise of it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

from waveproof.specs.ir.arithmetic import overflows
from waveproof.specs.llvm.datatypes import Type
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

# The masks of `llvm.is.fpclass`.
FLOAT_CLASSES = {
    **{"snan": 1, "qnan": 2, "ninf": 4, "nnorm": 8, "nsub": 16, "nzero": 32, "pzero": 64},
    **{"psub": 128, "pnorm": 256, "pinf": 512, "nan": 3, "inf": 516, "norm": 264, "sub": 144},
    **{"zero": 96, "all": 1023},
}
_TRUTH = {"false": "0", "true": "1"}

# The arguments of each attribute, or the items of each kind of metadata, without their types.
Promises = Mapping[str, Sequence[str]]


def broken(promises: Promises, value: Term) -> Iterator[Term]:
    """The ways in which one scalar may break them, which makes it poison."""
    if "range" in promises:
        bounds = [int(_TRUTH.get(each, each)) for each in promises["range"]]
        spans = zip(bounds[::2], bounds[1::2], strict=True)
        inside = (
            T.ult(T.add(value, -low), T.const(high - low, value.width)) for low, high in spans
        )
        yield T.not_(reduce(T.or_, inside))
    if "nofpclass" in promises:
        mask = reduce(int.__or__, map(FLOAT_CLASSES.__getitem__, promises["nofpclass"]))
        yield T.floating("fclass", value, T.const(mask, 32))
    if "nonnull" in promises:
        yield T.eq(value, 0)
    if "align" in promises:
        yield T.ne(T.and_(value, int(promises["align"][0]) - 1), 0)


def address_wraps(pointee: Type, flags: frozenset[str], args: Sequence[Term]) -> Iterator[Term]:
    """How a `getelementptr` may break `nuw`, or the `nusw` that `inbounds` implies."""
    for is_signed, words in ((False, {"nuw"}), (True, {"nusw", "inbounds"})):
        type, address, total = pointee, args[0], T.const(0, args[0].width)
        for position, index in enumerate(args[1:] if flags & words else ()):
            if position and type.kind == "struct":
                offset = T.const(type.offsets[index.value], address.width)
                type = type.members[index.value]
            else:
                type = type.members[0] if position else type
                steps, size = T.resize(index, address.width, True), T.const(type.size, total.width)
                if index.width > steps.width:
                    yield T.ne(T.resize(steps, index.width, is_signed), index)
                yield overflows("mul", is_signed, steps, size)
                offset = T.mul(steps, size)
            yield overflows("add", is_signed, total, offset)
            carries = overflows("add", False, address, offset)
            yield T.xor(carries, T.slt(offset, 0)) if is_signed else carries
            address, total = T.add(address, offset), T.add(total, offset)
