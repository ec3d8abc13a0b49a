"""Buffer accesses that convert an element's channels, as a plain access and arithmetic.

A `tbuffer` instruction names its format. The others are `relative` to the last word of the
resource, which has the format and a selector for each register.
"""

from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple, cast

from waveproof.specs.gcn import meaning
from waveproof.specs.gcn.encoding.symbols import DATA_FORMATS, NUMBER_FORMATS
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import Register
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.gcn.meaning.integers import pieces, saturate
from waveproof.specs.ir.arithmetic import float_constant
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones
from waveproof.specs.witness import Location
from waveproof.verify.sim.gcn.meaning.vector import normalised
from waveproof.verify.sim.gcn.modes import Variables

RESOURCE_WORD = "resource_word"  # stands among the modifiers once it is known
_FIRST_CHANNEL = 4  # the selectors 0 and 1 give those numbers
_SPARE = 1024  # the number of no real VGPR


class _Format(NamedTuple):
    widths: list[int]  # of each channel, lowest first
    number: str
    selectors: list[int]

    @property
    def is_signed(self) -> bool:
        return self.number[0] == "S"


def _format(cx: Context, count: int) -> _Format:
    names = cx.state.target.chip.isa.symbols.buffer_formats
    word = cx.inst.modifiers.get(RESOURCE_WORD)
    if word is None:
        code, selectors = cx.modifier("format"), [_FIRST_CHANNEL + n for n in range(count)]
        number, data = divmod(code, 16)
    else:
        code, selectors = word >> 12 & 0x7F, [word >> 3 * n & 7 for n in range(count)]
        data, number = divmod(code, 8)
    name = f"{DATA_FORMATS[data]}_{NUMBER_FORMATS[number]}"
    if names:
        name = names[code] if code < len(names) else "INVALID"
    *fields, kind = name.split("_")
    is_known = kind in NUMBER_FORMATS and fields and all(map(str.isdigit, fields))
    widths = [int(each) for each in reversed(fields)] if is_known else []
    fitting = {"FLOAT": {16, 32}, "INT": {2, 8, 10, 16, 32}}.get(kind.lstrip("US"), {2, 8, 10, 16})
    if not widths or not fitting.issuperset(widths):
        raise cx.unsupported(f"the format {name}")
    if any(each > 1 and each - _FIRST_CHANNEL not in range(len(widths)) for each in selectors):
        raise cx.unsupported(f"a channel that the format {name} lacks")
    return _Format(widths, kind, selectors)


def _converted(a: Term, width: int) -> Term:
    return a if a.width == width else T.floating("fconvert", a, width=width)


def _from_channel(form: _Format, width: int, a: Term) -> Term:
    if form.number == "FLOAT":
        return _converted(a, width)
    if form.number.endswith("INT"):
        return T.resize(a, width, form.is_signed)
    whole = T.floating("sitofp", T.resize(a, 32, form.is_signed), width=64)
    if form.number.endswith("NORM"):
        share = T.floating("fdiv", whole, float_constant(ones(a.width - form.is_signed), 64))
        whole = T.floating("fmax", share, float_constant(-1, 64))
    return _converted(whole, width)


def _to_channel(form: _Format, a: Term, width: int) -> Term:
    if form.number == "FLOAT":
        return _converted(a, width)
    if form.number.endswith("INT"):
        return saturate(T.resize(a, 64, form.is_signed), width, form.is_signed)
    if form.number.endswith("NORM"):
        return normalised(width, form.is_signed, a)
    return T.floating("fptosi" if form.is_signed else "fptoui", a, width=width)


class _WithData(Variables):
    """Holds an element in the spare registers."""

    def __init__(self, state: Variables, element: Term) -> None:
        super().__init__(state.target, state.mode, state.accum_offset)
        self._words = pieces(T.zext(element, max(element.width, 32)), 32)

    def read(self, location: Location) -> Term:
        if location.number >= _SPARE:
            return self._words[location.number - _SPARE]
        return super().read(location)


def _plain(cx: Context, name: str, bits: int) -> None:
    operands = (Register("v", _SPARE, -(-bits // 32)), *cx.inst.operands[1:])
    meaning.HANDLERS[name](replace(cx, inst=replace(cx.inst, name=name, operands=operands)))


def _load(cx: Context, form: _Format, width: int, low: int) -> None:
    bits, destination = sum(form.widths), cx.inst.operands[0]
    _plain(cx, f"buffer_load_{'u' if bits < 32 else 'b'}{bits}", bits)
    element = T.concat(*(word for _, word in cx.action.writes))
    cx.action.writes.clear()
    starts = zip(accumulate(form.widths, initial=0), form.widths, strict=False)
    channels = [_from_channel(form, width, T.extract(element, *place)) for place in starts]
    constant = T.const if form.number.endswith("INT") else float_constant
    values = T.concat(
        *(channels[n - _FIRST_CHANNEL] if n > 1 else constant(n, width) for n in form.selectors)
    )
    if values.width % 32:
        if cx.state.target.has(Feature.SRAMECC):
            raise cx.unsupported("SRAM ECC, which decides what becomes of the other half,")
        first, last = pieces(cx.read(destination, values.width + 16), 16)[:: values.width // 16]
        values = T.concat(first, values) if low else T.concat(values, last)
    cx.write(destination, values)


def _store(cx: Context, form: _Format, width: int, low: int) -> None:
    count = len(form.widths)
    if form.selectors != [_FIRST_CHANNEL + n for n in range(count)]:
        raise cx.unsupported("other channels than those of its format")
    words = cx.read(cx.inst.operands[0], -(-count * width // 32) * 32)
    values = pieces(T.extract(words, low, count * width), width)
    element = T.concat(*map(partial(_to_channel, form), values, form.widths))
    state = _WithData(cast(Variables, cx.state), element)
    _plain(replace(cx, state=state), f"buffer_store_b{element.width}", element.width)


def _access(is_typed: bool, stores: bool, count: int, width: int, low: int, cx: Context) -> None:
    if is_typed or RESOURCE_WORD in cx.inst.modifiers:
        (_store if stores else _load)(cx, _format(cx, count), width, low)
    else:
        cx.special("relative", T.extract(cx.read(cx.inst.operands[2], 128), 96, 32))


HANDLERS: dict[str, Handler] = {
    f"{prefix}_{verb}_{infix}format_{'xyzw'[:count]}": partial(
        _access, prefix == "tbuffer", verb == "store", count, width, low
    )
    for prefix in ("buffer", "tbuffer")
    for verb in ("load", "store")
    for infix, width, low in (("", 32, 0), ("d16_", 16, 0), ("d16_hi_", 16, 16))
    for count in range(1, 2 if low else 5)
}
