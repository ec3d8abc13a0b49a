"""The steps of a pair. Each makes a few instructions, and offers sites at which they may differ."""

from collections.abc import Callable

from waveproof.specs.gcn.isa.matrix import BITS, MATRICES
from waveproof.verify.fuzz.pairs import matrices
from waveproof.verify.fuzz.pairs.lanes import exchange, in_a_branch
from waveproof.verify.fuzz.pairs.pair import ARGUMENTS, INPUT_WORDS
from waveproof.verify.fuzz.pairs.writer import GLOBAL, PROMISES, PairWriter

_WRAPS = ("", "nuw", "nsw")
_INTEGER_FLAGS = {
    **dict.fromkeys(("add", "sub", "mul", "shl"), _WRAPS),
    **dict.fromkeys(("lshr", "ashr", "udiv"), ("", "exact")),
    **{"or": ("", "disjoint"), "and": ("",), "xor": ("",), "urem": ("",)},
}
_FAST_FLAGS = ("fast", "fast", "contract", "reassoc nsz", "reassoc nnan ninf nsz arcp afn")
_ATTRIBUTES = ("", '"amdgpu-ieee"="false"', '"amdgpu-dx10-clamp"="false"')
_FLUSH = '"denormal-fp-math-f32"="preserve-sign,preserve-sign"'
# The words before a global's type, and whether the host may set it.
_VARIABLES = {
    "protected addrspace(1) global": True,
    "protected addrspace(1) externally_initialized global": True,
    "protected addrspace(4) externally_initialized constant": True,
    "protected addrspace(4) constant": False,
    "internal addrspace(4) constant": False,
    "internal addrspace(1) global": False,
}


def _resize(w: PairWriter, value: str, old: int, new: int) -> str:
    if old == new:
        return value
    how = "trunc" if new < old else w.pick("extension", ("zext", "sext"))
    return w.let(f"{how} i{old} {value} to i{new}")


def _use(w: PairWriter, value: str) -> None:
    """Keeps a word after an operation that a compiler can narrow, if it knows the word's range."""
    op = w.rng.choice(("", "mul", "lshr", "udiv"))
    other = value if op == "mul" else w.rng.choice((3, 8, 16))
    w.keep("i32", w.let(f"{op} i32 {value}, {other}") if op else value)


def _mask(elements: list[int]) -> str:
    return f"<{len(elements)} x i32> <{', '.join(f'i32 {each}' for each in elements)}>"


def integers(w: PairWriter) -> None:
    width = w.rng.choice((32, 32, 32, 64, 16, 8, 24, 27, 5, 48))
    op = w.rng.choice([op for op in _INTEGER_FLAGS if width <= 32 or op[0] != "u"])
    a, b = (_resize(w, w.operand("i32"), 32, width) for _ in range(2))
    b = w.constant(width) if w.rng.random() < 0.4 else b
    a, b = (b, a) if w.differs("order") else (a, b)
    if op in ("udiv", "urem"):
        b = w.let(f"or i{width} {b}, 1")
    elif op in ("shl", "lshr", "ashr"):
        b = w.let(f"urem i{width} {b}, {width}") if b[0] != "%" else w.let(f"and i{width} {b}, 7")
    result = w.let(f"{op} {w.pick('flag', _INTEGER_FLAGS[op])} i{width} {a}, {b}")
    _use(w, _resize(w, result, width, 32))


def choice(w: PairWriter) -> None:
    type = w.rng.choice(("i32", "float"))
    a = w.operand(type)
    if type == "float" and a not in w.loose:
        test = f"fcmp {w.pick('test', ('olt', 'ole', 'ult', 'oeq', 'ueq'))} float {a}, {w.number()}"
    else:
        test = f"icmp {w.pick('test', ('ult', 'ule', 'slt', 'eq'))} i32 %a0, {w.constant()}"
    w.keep("i32", w.let(f"select i1 {w.let(test)}, i32 {w.operand('i32')}, i32 {w.constant()}"))


def _flags(w: PairWriter) -> str:
    """A program's floats are all fast, all strict, or mixed."""
    if "fast" in w.recipe.features and "strict" not in w.recipe.features:
        return "fast"
    return w.pick("flag", ("",) * 4 + _FAST_FLAGS) if "fast" in w.recipe.features else ""


def _arithmetic(w: PairWriter, op: str, flags: str, a: str, b: str) -> str:
    """The twin keeps a fast result only if no regrouping could round it, and it is not a zero."""
    if not flags:
        result = w.let(f"{op} float {a}, {b}")
    else:
        bound = w.aside(f"{op.replace('fsub', 'fadd')} float {w.bound(a)}, {w.bound(b)}")
        exact = w.aside(f"{op} float {a}, {b}")
        is_small = w.aside(f"fcmp olt float {bound}, {0.0 if op == 'fdiv' else 2.0**24}")
        holds = w.aside(f"and i1 {is_small}, {w.aside(f'fcmp one float {exact}, 0.0')}")
        result = w.let(f"{op} {flags} float {a}, {b}", w.provided(holds, "float", exact))
        w.bounds[result] = bound
    if flags or {a, b} & w.loose:
        w.loose.add(result)
    return result


def floats(w: PairWriter) -> None:
    result = w.operand("float")
    for _ in range(w.rng.choice((1, 1, 2, 3))):
        op, flags = w.rng.choice(("fadd", "fadd", "fsub", "fmul", "fmul", "fdiv")), _flags(w)
        other = w.number() if w.rng.random() < 0.5 else w.operand("float")
        operands = (other, result) if w.differs("order") else (result, other)
        result = _arithmetic(w, op, flags, *operands)
    if w.differs("detour"):  # It cancels in algebra, but not for every float.
        by = w.changes.choice(("%a2", "%a3"))
        if w.changes.random() < 0.5:
            result = _arithmetic(w, "fsub", "", _arithmetic(w, "fadd", "", result, by), by)
        else:
            inverse = w.let(f"call float @llvm.amdgcn.rcp.f32(float {by})", "fneg float poison")
            result = _arithmetic(w, "fmul", "", _arithmetic(w, "fmul", "", result, by), inverse)
        if "fast" in w.recipe.features:  # Its rounding may be allowed, so it shows only a NaN.
            result = w.let(f"bitcast float {result} to float", "fneg float poison")
    w.keep("float", result)


def extreme(w: PairWriter) -> None:
    a, b, name = w.operand("float"), w.operand("float"), w.pick("operation", ("min", "max"))
    call = f"call float @llvm.{name}num.f32(float {a}, float {b})"
    # A signalling NaN, or zeros of both signs, leave the result open.
    is_settled, exact = w.aside(f"fcmp one float {a}, {b}"), w.aside(call)
    result = w.let(call, w.provided(is_settled, "float", exact))
    w.loose.add(result)
    w.keep("float", result)


def _loop(
    w: PairWriter, type: str, start: str, body: Callable[[str], str], is_uniform: bool = False
) -> tuple[str, str]:
    """The values before and after the last trip."""
    count = w.rng.choice((1, 2, 2, 3)) + w.differs("trip")
    is_fixed = w.rng.random() < 0.6
    source = "%a1" if is_uniform else w.operand("i32")
    if is_fixed and w.is_second and w.step.rule and w.changes.random() < 0.6:
        values = [start]
        for _ in range(count):
            values.append(body(values[-1]))
        return values[-2], values[-1]
    trips = str(count) if is_fixed else w.let(f"add i32 {w.let(f'and i32 {source}, 3')}, {count}")
    first_bound = w.bound(start) if type == "float" else ""
    counter, before, outside, loop = w.name(), w.name(), w.block, f"loop{w.step.number}"
    w.do(f"br label %{loop}")
    w.do(f"{loop}:")
    at, twin_at = len(w.lines), len(w.twin)
    if first_bound:
        w.bounds[before] = w.name()
        w.loose.update([before] * (start in w.loose))
    after, following = body(before), w.let(f"add i32 {counter}, 1")

    def phi(name: str, type: str, first: str, later: str) -> str:
        return f"{name} = phi {type} [{first}, %{outside}], [{later}, %{loop}]"

    phis = [phi(counter, "i32", "0", following), phi(before, type, start, after)]
    w.lines[at:at] = phis
    if first_bound:
        phis.append(phi(w.bounds[before], type, first_bound, w.bound(after)))
    w.twin[twin_at:twin_at] = phis
    w.aside(f"atomicrmw umax {GLOBAL} %trips, i32 {following} monotonic")
    w.block = f"{loop}.end"
    w.do(f"br i1 {w.let(f'icmp ult i32 {following}, {trips}')}, label %{loop}, label %{w.block}")
    w.do(f"{w.block}:")
    return before, after


def loop(w: PairWriter) -> None:
    type = w.rng.choice(("i32", "float"))
    start, other, flags = w.operand(type), w.operand(type), _flags(w) if type == "float" else ""
    op = w.rng.choice(("add", "mul", "sub"))

    def body(value: str) -> str:
        if type == "float":
            return _arithmetic(w, f"f{op}", flags, value, other)
        return w.let(f"{op} i32 {w.let(f'xor i32 {value}, 5')}, {other}")

    before, after = _loop(w, type, start, body)
    w.keep(type, before if w.differs("stale") else after)


def lanes(w: PairWriter) -> None:
    start, operation = w.let(f"load i32, {GLOBAL} {w.input('i32')}"), exchange(w)

    def body(value: str) -> str:
        return w.let(f"sub i32 {value}, {operation(value)}")

    if w.rng.random() < 0.4:
        w.keep("i32", _loop(w, "i32", start, body)[1])
    else:
        w.keep("i32", in_a_branch(w, start, body))


def _matrix_operand(w: PairWriter, type: str, count: int, owner: str) -> str:
    """Words of the input of work-item `owner`, which are finite and not tiny in every format."""
    words = f"<{count} x i32>"
    place = w.let(f"getelementptr [{INPUT_WORDS} x i32], {GLOBAL} %in, i32 {owner}")
    value = w.let(f"load <{INPUT_WORDS} x i32>, {GLOBAL} {place}, align 4")
    order = [w.rng.randrange(INPUT_WORDS) for _ in range(count)]
    whole = f"<{INPUT_WORDS} x i32>"
    value = w.let(f"shufflevector {whole} {value}, {whole} poison, {_mask(order)}")
    value = w.let(f"and {words} {value}, splat (i32 u0x87878787)")
    value = w.let(f"or {words} {value}, splat (i32 u0x38383838)")
    return w.let(f"bitcast {words} {value} to {type}")


def matrix(w: PairWriter) -> None:
    """A feature such as `gfx11/32` names the instruction set and the size of a wave."""
    isa, lanes = next((f for f in w.recipe.features if "/" in f), "gfx942/64").split("/")
    rows = [row for row in MATRICES[isa] if row.lanes == int(lanes) and row.output_words <= 16]
    first = w.rng.choice(rows)
    types, sizes = matrices.operand_types(first), (*first.operand_words[:3], 1, 1)
    alike = [row for row in rows if matrices.operand_types(row) == types]
    row = w.pick("shape", [each for each in alike if each.output == first.output])
    constants = w.pick("control", matrices.all_constants(row))
    owner = w.let(f"and i32 %id, {row.lanes // row.copies - 1}")
    a, b, start, *indices = (
        _matrix_operand(w, type, size, "%id" if n > 1 else owner)
        for n, (type, size) in enumerate(zip(types, sizes, strict=False))
    )
    a, b = (b, a) if types[0] == types[1] and w.differs("order") else (a, b)
    start = w.rng.choice((start, "zeroinitializer"))

    def body(c: str) -> str:
        call = matrices.call(row, (a, b, c, *indices), constants)
        return w.let(call.replace("(", ".tied(", 1) if BITS[row.output] == 16 else call)

    count = row.output_words
    type, both = f"<{count} x i32>", _loop(w, types[2], start, body, is_uniform=True)
    before, after = (w.let(f"bitcast {types[2]} {each} to {type}") for each in both)
    if w.differs("stale"):
        cut, turn = w.changes.randint(1, count), w.changes.random() < 0.5
        mask = _mask([n + count * ((n >= cut) != turn) for n in range(count)])
        after = w.let(f"shufflevector {type} {before}, {type} {after}, {mask}")
    w.do(f"store {type} {after}, {GLOBAL} {w.slot(count)}, align 4")


def vector(w: PairWriter) -> None:
    """One element of a flagged result picks an address, so only that one promises not to wrap."""
    count, op = w.rng.choice((2, 2, 3, 4)), w.rng.choice(("add", "sub"))
    type, flag, value = f"<{count} x i32>", w.pick("flag", ("", "nuw", "nuw", "nsw")), "poison"
    left, right = [w.operand("i32") for _ in range(count)], [w.constant() for _ in range(count)]
    for n, element in enumerate(left):
        value = w.let(f"insertelement {type} {value}, i32 {element}, i32 {n}")
    value = w.let(f"{op} {flag} {type} {value}, <{', '.join(f'i32 {each}' for each in right)}>")
    reverse, rotate = list(range(count))[::-1], [*range(1, count), 0]
    order, intrinsic = w.rng.choice(((reverse, True), (reverse, False), (rotate, False)))
    shuffle = f"shufflevector {type} {value}, {type} poison, {_mask(order)}"
    call = f"call {type} @llvm.vector.reverse.v{count}i32({type} {value})"
    value = w.let(call if intrinsic else shuffle, shuffle)
    index = w.let(f"extractelement {type} {value}, i32 {w.pick('element', range(count))}")
    place = w.let(f"getelementptr i32, {GLOBAL} {w.slot(2)}, i32 {w.let(f'and i32 {index}, 1')}")
    n, name = w.rng.randrange(count), f"{'s' if flag == 'nsw' else 'u'}{op}.with.overflow.i32"
    both = w.let(f"call {{i32, i1}} @llvm.{name}(i32 {left[n]}, i32 {right[n]})")
    wraps = "false" if w.differs("promise") else w.let(f"extractvalue {{i32, i1}} {both}, 1")
    w.do(f"store i32 {w.let(f'zext i1 {wraps} to i32')}, {GLOBAL} {place}")


def variables(w: PairWriter) -> None:
    """Two globals of one kind. A writable one has a word for each work-item."""
    kind = w.rng.choice(list(_VARIABLES))
    is_constant, pointer = kind.endswith("constant"), "ptr " + kind.split()[1]
    length = w.rng.choice((1, 4)) if is_constant else w.recipe.group_size
    names = [f"g{w.step.number}{letter}" for letter in "ab"]
    for name in names:
        first = w.rng.choice((0, 0, 7)) + w.differs("initial")
        w.initial[name] = [first * (n + 1) for n in range(length)]
        words = ", ".join(f"i32 {word}" for word in w.initial[name])
        w.head.append(f"@{name} = {kind} [{length} x i32] [{words}], align 4")
    w.settable += names * _VARIABLES[kind]
    index = (
        "0" if length == 1 else w.let(f"and i32 {w.operand('i32')}, 3") if is_constant else "%id"
    )
    name = w.pick("global", names)
    place = w.let(
        *(
            f"getelementptr i32, {at}, i32 {index}"
            for at in (f"{pointer} @{name}", f"{GLOBAL} %{name}")
        )
    )
    is_written = not is_constant and w.rng.random() < 0.7
    if not is_written or w.rng.random() < 0.5:
        loaded = w.let(f"load i32, {pointer} {place}", f"load i32, {GLOBAL} {place}")
        _use(w, str(w.initial[name][0]) if w.differs("folded") else loaded)
    if is_written:
        value = w.operand("i32")
        if not w.differs("dropped"):
            w.do(f"store i32 {value}, {GLOBAL} {place}")


def promise(w: PairWriter) -> None:
    """A load whose type or metadata says that its high bits are zero."""
    place, bits = w.input("i32"), w.pick("width", (8, 10, 17, 23, 27, 31))
    how, whole = w.rng.choice(("type", "range", "noundef")), f"load i32, {GLOBAL} {place}"
    if how == "type":
        whole = f"and i32 {w.aside(whole)}, {(1 << -(-bits // 8) * 8) - 1}"
    word = w.aside(whole)
    holds = w.aside(f"icmp ult i32 {word}, {1 << bits}")
    if how == "type":
        w.lines.append(f"{word} = load i{bits}, {GLOBAL} {place}, align 4")
        value = f"zext i{bits} {word} to i32"
    else:
        value = f"{whole}, !range !{{i32 0, i32 {1 << bits}}}" + ", !noundef !{}" * (how != "range")
    w.twin += [f"call void @llvm.assume(i1 {holds})"] * (how == "noundef")
    _use(w, w.let(value, w.provided(holds, "i32", word)))


def attributes(w: PairWriter) -> None:
    n = w.rng.randrange(len(ARGUMENTS))
    w.promises[n] = w.pick("promise", list(PROMISES[ARGUMENTS[n]]))
    w.attributes += [w.pick("mode", _ATTRIBUTES), *[_FLUSH] * w.differs("flush")]
    if ARGUMENTS[n] == "i32":
        _use(w, f"%a{n}")
    else:
        w.keep("float", _arithmetic(w, "fmul", _flags(w), f"%a{n}", w.number()))


def memory(w: PairWriter) -> None:
    """Two accesses that may meet."""
    base, lines, loaded = w.slot(2), [], w.name()
    op = w.pick("operation", ("add", "or", "umax", "xchg"))
    atomic = f'atomicrmw {op} {{1}}, i32 {{0}} syncscope("agent") monotonic'
    reads = (f"{loaded} = load i32, {{1}}", f"{loaded} = {atomic}")
    for access in (w.rng.choice(reads), "store i32 {0}, {1}")[:: w.rng.choice((1, -1))]:
        index = w.let(f"and i32 {w.operand('i32')}, 1")
        place = w.let(f"getelementptr i32, {GLOBAL} {base}, i32 {index}")
        lines.append(access.format(w.operand("i32"), f"{GLOBAL} {place}"))
    for line in reversed(lines) if w.differs("order") else lines:
        w.do(line)
    w.keep("i32", loaded)


def wide(w: PairWriter) -> None:
    """One long store, perhaps at an offset that an instruction cannot hold."""
    count, loaded = w.rng.choice((3, 4, 5, 8, 16, 33)), w.rng.choice((3, 4, 7, INPUT_WORDS))
    w.words += w.rng.choice((0, 0, 1, 250, 500, 1010))
    type, order = f"<{loaded} x i32>", [n % loaded for n in range(count)]
    value = w.let(f"load {type}, {GLOBAL} %own.in, align 4")
    if w.differs("element"):
        at = w.changes.randrange(count)
        order[at] = (order[at] + w.changes.randrange(1, loaded)) % loaded
    value = w.let(f"shufflevector {type} {value}, {type} poison, {_mask(order)}")
    w.do(f"store <{count} x i32> {value}, {GLOBAL} {w.slot(count)}, align 4")


# Each kind of step, as often as it is to be drawn.
STEPS = (
    *(integers, floats, vector, variables, matrix, lanes) * 2,
    *(floats, choice, extreme, loop, promise, attributes, memory, wide),
)
