"""Steps that reach across lanes. None reads what the IR leaves to the machine."""

from collections.abc import Callable

from waveproof.specs.ir.intrinsics import REDUCTIONS
from waveproof.verify.fuzz.values import I1, I32, I64, Type
from waveproof.verify.fuzz.writer import Writer, kind

_ROW_CONTROLS = (*range(0x101, 0x110), *range(0x111, 0x120), *range(0x121, 0x130), 0x140, 0x141)
_OF_GCN = (0x130, 0x134, 0x138, 0x13C, 0x142, 0x143)
_OF_RDNA = tuple(range(0x150, 0x170))


def _word(w: Writer) -> tuple[Type, str]:
    return I32, w.pick(I32, constant=False)


def _number(w: Writer, limit: int) -> tuple[Type, str]:
    return I32, str(w.rng.randrange(limit))


def _ballot(w: Writer) -> None:
    w.result(I64, w.call("amdgcn.ballot", I64, (I1, w.condition())))


def _first(w: Writer) -> None:
    type = w.rng.choice((I32, I32, I64, Type(16), Type(16, lanes=2)))
    w.result(type, w.call("amdgcn.readfirstlane", type, (type, w.pick(type, constant=False))))


def _read_lane(w: Writer) -> None:
    members = w.call("amdgcn.ballot", I64, (I1, "true"))
    above = w.resize(w.call("ctlz", I64, (I64, members), (I1, "false")), I64, 32)
    w.result(I32, w.call("amdgcn.readlane", I32, _word(w), (I32, w.op("xor", I32, above, 63))))


def _write_lane(w: Writer) -> None:
    w.result(I32, w.call("amdgcn.writelane", I32, (I32, "%a0"), _number(w, 32), _word(w)))


def _count(w: Writer) -> None:
    name = f"amdgcn.mbcnt.{w.rng.choice(('lo', 'hi'))}"
    w.result(I32, w.call(name, I32, _word(w), (I32, w.pick(I32))))


def _permute(w: Writer) -> None:
    """Which of two lanes that send to one wins is not generated."""
    pulls = w.chance(70)
    distance = w.small(32) if pulls else w.rng.randrange(32)
    address = w.op("shl", I32, w.op("xor", I32, "%item", distance), 2)
    w.result(I32, w.call(f"amdgcn.ds.{'b' * pulls}permute", I32, (I32, address), _word(w)))


def _swizzle(w: Writer) -> None:
    w.result(I32, w.call("amdgcn.ds.swizzle", I32, _word(w), _number(w, 0x8100)))


def _moved(w: Writer, old: str, value: str) -> str:
    rng = w.rng
    controls = rng.choice((range(256), _ROW_CONTROLS, _OF_RDNA if w.has("rdna") else _OF_GCN))
    masks = [15 if w.chance(70) else rng.randrange(16) for _ in range(2)]
    fields = [(I32, str(each)) for each in (rng.choice(controls), *masks)]
    zero = I1, rng.choice(("true", "false"))
    return w.call("amdgcn.update.dpp", I32, (I32, old), (I32, value), *fields, zero)


def _dpp(w: Writer) -> None:
    operands = [_moved(w, w.pick(I32), _word(w)[1]), _word(w)[1]]
    w.rng.shuffle(operands)
    w.result(I32, w.op(w.rng.choice(("add", "sub", "xor", "and", "mul")), I32, *operands))


def _of_rdna(w: Writer) -> None:
    if not w.has("rdna"):
        _dpp(w)
    elif w.chance(40):
        w.result(I32, w.call("amdgcn.mov.dpp8", I32, _word(w), _number(w, 1 << 24)))
    else:
        name = f"amdgcn.permlane{w.rng.choice(('', 'x'))}16"
        flags = (I1, "false"), (I1, w.rng.choice(("true", "false")))
        selectors = (I32, "%a1"), _number(w, 1 << 31)
        w.result(I32, w.call(name, I32, _word(w), _word(w), *selectors, *flags))


def _reduce(w: Writer) -> None:
    name = w.rng.choice([each for each in REDUCTIONS if each[0] != "f"])
    type = w.rng.choice((I32, I64))
    operand = type, w.pick(type, constant=False)
    w.result(type, w.call(f"amdgcn.wave.reduce.{name}", type, operand, (I32, "0")))


def _whole_wave(w: Writer) -> None:
    if not w.has("any_lane"):
        _dpp(w)
        return
    value = w.call("amdgcn.set.inactive", I32, _word(w), _number(w, 99))
    for _ in range(w.rng.randint(1, 2)):
        value = w.op("add", I32, value, _moved(w, "7", value))
    w.result(I32, w.call("amdgcn.strict.wwm", I32, (I32, value)))


_STYLES: tuple[Callable[[Writer], None], ...] = (
    *(_ballot, _first, _dpp) * 2,
    *(_read_lane, _write_lane, _count, _permute, _swizzle, _of_rdna, _reduce, _whole_wave),
)


@kind("amdgcn waves", weight=6)
def across_lanes(w: Writer) -> None:
    """Where the group has parted, only a compiler that `reconverges` as the theorem says may."""
    if w.has_trips and (w.is_convergent or w.has("reconverges")):
        w.current.is_uniform = False  # Waves of one group may differ.
        w.rng.choice(_STYLES)(w)
