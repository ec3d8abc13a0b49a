"""The step of a pair that reaches across lanes, in a branch or a loop that parts them."""

from collections.abc import Callable

from waveproof.verify.fuzz.pairs.writer import PairWriter

_CONTROLS = (0xB1, 0x4E, 0x101, 0x111, 0x112, 0x121, 0x140, 0x141)
_STYLES = ("first", "ballot", "dpp", "dpp", "permute", "swizzle", "reduce")


def _call(w: PairWriter, name: str, *args: str | int) -> str:
    typed = (str(each) if str(each).startswith("i1 ") else f"i32 {each}" for each in args)
    return w.let(f"call i32 @llvm.amdgcn.{name}({', '.join(typed)})")


def exchange(w: PairWriter) -> Callable[[str], str]:
    """Makes all choices, and returns what writes the operation on a value."""
    style, other = w.rng.choice(_STYLES), w.operand("i32")
    distance = w.pick("distance", (1, 2, 7, 16)) if style in ("permute", "swizzle") else 0
    if style == "dpp":
        fields = (
            w.pick("control", _CONTROLS),
            w.pick("rows", (15, 15, 5)),
            w.pick("banks", (15, 15, 6)),
        )
        zero = w.pick("bound", ("i1 true", "i1 false"))
        return lambda value: _call(w, "update.dpp", other, value, *fields, zero)
    if style == "permute":
        name = w.pick("direction", ("ds.bpermute", "ds.permute"))
        address = w.let(f"shl i32 {w.let(f'xor i32 %id, {distance}')}, 2")
        return lambda value: _call(w, name, address, value)
    if style == "swizzle":
        return lambda value: _call(w, "ds.swizzle", value, distance << 10 | 31)
    if style == "reduce":
        name = w.pick("reduction", ("umin", "umax", "xor"))
        return lambda value: _call(w, f"wave.reduce.{name}", value, 0)
    if style == "ballot":
        test = w.pick("test", ("ult", "ule", "slt"))

        def ballot(value: str) -> str:
            holds = w.let(f"icmp {test} i32 {value}, {other}")
            return w.let(f"trunc i64 {w.let(f'call i64 @llvm.amdgcn.ballot(i1 {holds})')} to i32")

        return ballot
    return lambda value: _call(w, "readfirstlane", value)


def in_a_branch(w: PairWriter, value: str, operation: Callable[[str], str]) -> str:
    """The second program may run the operation before the branch or after it, with other lanes."""
    place = w.pick("place", ("before", "inside", "inside", "after"))
    skips = w.let(f"icmp eq i32 {w.let(f'urem i32 %id, {w.rng.randint(2, 5)}')}, 0")
    outside, inside, join = w.block, f"then{w.step.number}", f"join{w.step.number}"
    result = operation(value) if place == "before" else ""
    w.do(f"br i1 {skips}, label %{join}, label %{inside}")
    w.do(f"{inside}:")
    w.keep("i32", value)
    w.pools["i32"].pop()
    result = operation(value) if place == "inside" else result
    w.do(f"br label %{join}")
    w.do(f"{join}:")
    w.block = join
    if place == "inside":
        return w.let(f"phi i32 [0, %{outside}], [{result}, %{inside}]")
    return w.let(f"select i1 {skips}, i32 0, i32 {result or operation(value)}")
