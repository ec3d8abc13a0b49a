"""Steps that compute on integers and vectors. Each guards its operands against poison."""

from waveproof.verify.fuzz.values import I1, I32, I64, Type, edge_integer, literal
from waveproof.verify.fuzz.writer import PREDICATES, Writer, kind

_FIELD_WIDTHS = (1, 5, 8, 8, 12, 16, 16, 23, 24, 24, 25, 31, 32, 32, 33)


def fitting(w: Writer, type: Type, bits: int, is_signed: bool) -> str:
    """An operand that is the extension of `bits` bits, in one of the ways that code says so."""
    value, spare, style = w.pick(type, constant=False), type.width - bits, w.rng.randrange(3)
    if spare <= 0:
        return value
    if style == 0:
        narrow = type.of_integers(bits)
        return w.resize(w.resize(value, type, bits), narrow, type.width, is_signed)
    if style == 1:
        return w.op("ashr" if is_signed else "lshr", type, value, spare)
    if is_signed:
        return w.op("ashr", type, w.op("shl", type, value, spare), spare)
    return w.op("and", type, value, (1 << bits) - 1)


def shift_amount(w: Writer, type: Type, amount: str) -> str:
    if type.width & (type.width - 1):
        return w.op("urem", type, amount, type.width)
    return w.op("and", type, amount, type.width - 1)


def _amount(w: Writer, type: Type) -> str:
    if w.chance(60):
        return literal(type, w.rng.choice((8, 16, 24, 31, 32, w.rng.randrange(128))) % type.width)
    return shift_amount(w, type, w.pick(type, constant=False))


def _divide(w: Writer, opcode: str, type: Type, a: str, b: str) -> str:
    truth = type.of_integers(1)
    bad = w.op("icmp eq", type, b, 0)
    if opcode[0] == "s":
        lowest = w.op("icmp eq", type, a, 1 << type.width - 1)
        bad = w.op("or", truth, bad, w.op("and", truth, lowest, w.op("icmp eq", type, b, -1)))
    return w.op(opcode, type, a, w.select(type, bad, literal(type, 1), b))


@kind(weight=8)
def arithmetic(w: Writer) -> None:
    type, opcode = w.type(False), w.rng.choice(("add", "add", "sub", "mul", "and", "or", "xor"))
    w.result(type, w.op(opcode, type, w.pick(type, constant=w.chance(20)), w.pick(type)))


@kind(weight=4)
def shift(w: Writer) -> None:
    type, opcode = w.type(False), w.rng.choice(("shl", "lshr", "ashr"))
    w.result(type, w.op(opcode, type, w.pick(type), _amount(w, type)))


@kind(weight=2)
def field(w: Writer) -> None:
    type = w.type(False)
    w.result(type, fitting(w, type, w.rng.choice(_FIELD_WIDTHS), w.chance(50)))


@kind(weight=2)
def packing(w: Writer) -> None:
    """Parts of several values side by side, as a byte permute or a bit insert would make them."""
    type, size = w.rng.choice((I32, I32, I64)), w.rng.choice((8, 16))
    packed = "0"
    for low in range(0, 32, size):
        part = w.op(w.rng.choice(("lshr", "ashr")), type, w.pick(type), w.rng.randrange(0, 32, 8))
        part = w.op("shl", type, w.op("and", type, part, (1 << size) - 1), low)
        packed = w.op("or disjoint", type, part, packed) if low else part
    w.result(type, packed)


@kind(weight=3)
def narrow_multiply(w: Writer) -> None:
    type, bits, is_signed = w.rng.choice((I32, I64)), w.rng.choice(_FIELD_WIDTHS), w.chance(50)
    a, b = (fitting(w, type, bits, is_signed != w.chance(10)) for _ in range(2))
    product = w.op("mul", type, a, b)
    ending = w.rng.choice(("", "add", "sub", "lshr", "ashr"))
    if ending:
        product = w.op(ending, type, product, type.width // 2 if "sh" in ending else w.pick(type))
    w.result(type, product)


@kind("division", weight=3)
def division(w: Writer) -> None:
    type = w.type(False, vectors=False)
    type = type if 1 < type.width <= 64 else I32
    opcode, style = w.rng.choice(("udiv", "sdiv", "urem", "srem")), w.rng.randrange(3)
    if style == 0:
        divisor = edge_integer(w.rng, type.width)
        divisor = divisor if 0 < divisor < (1 << type.width) - 1 else 1
        w.result(type, w.op(opcode, type, w.pick(type, constant=False), divisor))
        return
    bits = w.rng.choice(_FIELD_WIDTHS) if style == 1 else type.width
    a, b = (fitting(w, type, bits, opcode[0] == "s") for _ in range(2))
    if bits < type.width:
        w.result(type, w.op(opcode, type, a, w.op("or", type, b, 1)))
    else:
        w.result(type, _divide(w, opcode, type, a, b))


@kind(weight=3)
def comparison(w: Writer) -> None:
    type, predicate = w.type(False), w.rng.choice(PREDICATES)
    truth = w.op(f"icmp {predicate}", type, w.pick(type, constant=False), w.pick(type))
    if w.chance(40):
        w.result(type, w.resize(truth, type.of_integers(1), type.width, w.chance(50)))
    else:
        w.result(type.of_integers(1), truth)


@kind(weight=3)
def zero_test(w: Writer) -> None:
    """A comparison with zero or a neighbour, and a use that an instruction may have built in."""
    type, choose = Type(32, w.has("floats") and w.chance(40)), w.rng.choice
    a, b, c = (w.pick(each, constant=False) for each in (type, I32, I32))
    if type.is_float:
        predicate = choose("ou") + choose(("eq", "ne", "lt", "le", "gt", "ge"))
        holds = w.op(f"fcmp {predicate}", type, a, 0.0)
    else:
        test, bound = choose(
            (("eq", 0), ("ne", 0), ("slt", 0), ("sgt", -1), ("sgt", 0), ("slt", 1))
        )
        holds = w.op(f"icmp {test}", type, a, bound)
    use = choose(("select", "select", "and", "or", "zext", "sext"))
    if use == "select":
        w.result(I32, w.select(I32, holds, b, c))
    elif use in ("and", "or"):
        w.result(I1, w.op(use, I1, holds, w.op("icmp ult", I32, b, c)))
    else:
        w.result(I32, w.resize(holds, I1, 32, use == "sext"))


# In reverse Polish. Letters are operands, `k` is a constant, and `l` and `r` add up to the width.
_IDIOMS = (
    "a b xor c and b xor",
    "a b and a -1 xor c and or",
    "a k and b k -1 xor and or",
    "a b and a b or c and or",
    "a -1 xor b and",
    "a -1 xor b or",
    "a l shl b r lshr or",
    "a r lshr 255 and",
    "a 65535 and 3 shl b add",
    "a b add a ult",
    "a b ult",
)


@kind(weight=3)
def idiom(w: Writer) -> None:
    type, left = w.rng.choice((I32, I32, I32, I64)), w.rng.randrange(1, 32)
    values = {"k": str(edge_integer(w.rng, 31)), "l": str(left), "r": str(type.width - left)}
    stack: list[str] = []
    for word in w.rng.choice(_IDIOMS).split():
        if word.isalpha() and len(word) > 1:
            b, a = stack.pop(), stack.pop()
            value = w.op("icmp ult" if word == "ult" else word, type, a, b)
            stack.append(w.resize(value, I1, type.width) if word == "ult" else value)
        else:
            if word.isalpha() and word not in values:
                values[word] = w.pick(type, constant=False)
            stack.append(values.get(word, word))
    w.result(type, stack[0])


@kind(weight=1)
def logic(w: Writer) -> None:
    opcode = w.rng.choice(("and", "or", "xor", "add", "icmp eq", "icmp slt"))
    w.result(I1, w.op(opcode, I1, w.condition(), w.condition()))


@kind(weight=3)
def selection(w: Writer) -> None:
    type = w.type()
    if type.lanes and w.chance(50):
        w.result(type, w.select(type, w.pick(type.of_integers(1)), w.pick(type), w.pick(type)))
    else:
        w.result(
            type, w.emit(f"select i1 {w.condition()}, {type} {w.pick(type)}, {type} {w.pick(type)}")
        )


@kind(weight=3)
def resizing(w: Writer) -> None:
    old, width = w.type(False), w.type(False).width
    value = w.resize(w.pick(old, constant=False), old, width, w.chance(50))
    new = old.of_integers(width)
    w.result(new, w.emit(f"freeze {new} {value}") if width == old.width else value)


_TWO_OPERANDS = ("smin", "smax", "umin", "umax", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat")


@kind(weight=4)
def integer_intrinsic(w: Writer) -> None:
    type = w.type(False)
    a, b = (type, w.pick(type, constant=False)), (type, w.pick(type))
    style, choose = w.rng.randrange(8), w.rng.choice
    if style < 2:
        value = w.call(choose(_TWO_OPERANDS), type, a, b)
    elif style == 2:
        value = w.call(choose(("ctlz", "cttz", "abs")), type, a, (I1, "false"))
    elif style == 3:
        names = ("ctpop", "bitreverse") + ("bswap",) * (type.width % 16 == 0)
        value = w.call(choose(names), type, a)
    elif style == 4:
        value = w.call(choose(("fshl", "fshr")), type, a, choose((a, b)), (type, w.pick(type)))
    elif style == 5:
        value = w.call(choose(("ushl.sat", "sshl.sat")), type, a, (type, _amount(w, type)))
    elif style == 6:
        type = type.of_integers(choose((2, 8, 32)))
        value = w.call(choose(("ucmp", "scmp")), type, a, b)
    else:
        pair = f"{{{type}, {type.of_integers(1)}}}"
        both = w.call(f"{choose('su')}{choose(('add', 'sub', 'mul'))}.with.overflow", pair, a, b)
        w.result(type.of_integers(1), w.emit(f"extractvalue {pair} {both}, 1"))
        value = w.emit(f"extractvalue {pair} {both}, 0")
    w.result(type, value)


def _vector_type(w: Writer, is_float: bool | None = None) -> Type:
    return w.type(is_float)._replace(lanes=w.rng.choice((2, 2, 3, 4, 4, 8)))


def _index(w: Writer, count: int) -> str:
    if w.chance(50):
        return str(w.rng.randrange(count))
    return w.small(1 << count.bit_length() - 1)


@kind("vectors", weight=4)
def element(w: Writer) -> None:
    type = _vector_type(w)
    vector, index = f"{type} {w.pick(type)}", f"i32 {_index(w, type.lanes)}"
    if w.chance(50):
        w.result(type.scalar, w.emit(f"extractelement {vector}, {index}"))
    else:
        w.result(
            type, w.emit(f"insertelement {vector}, {type.scalar} {w.pick(type.scalar)}, {index}")
        )


@kind("vectors", weight=2)
def shuffle(w: Writer) -> None:
    type, count = _vector_type(w), w.rng.choice((2, 3, 4))
    mask = ", ".join(f"i32 {w.rng.randrange(2 * type.lanes)}" for _ in range(count))
    operands = f"{type} {w.pick(type)}, {type} {w.pick(type)}, <{count} x i32> <{mask}>"
    w.result(type._replace(lanes=count), w.emit(f"shufflevector {operands}"))


@kind("vectors")
def reduction(w: Writer) -> None:
    type = _vector_type(w, False)
    name = w.rng.choice(("add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"))
    w.result(type.scalar, w.call(f"vector.reduce.{name}", type.scalar, (type, w.pick(type))))


@kind(weight=2)
def reinterpretation(w: Writer) -> None:
    old = w.type()
    elements = [t for t in (*w.types, old.of_integers().scalar) if old.bits % t.width == 0]
    new = w.rng.choice([t for t in elements if old.bits <= 16 * t.width])
    new = new._replace(lanes=old.bits // new.width if old.bits > new.width else 0)
    value = w.plain_bits(old, w.pick(old, constant=False))
    w.result(new, w.emit(f"bitcast {old} {value} to {new}"))


@kind("vectors")
def aggregate(w: Writer) -> None:
    """A choice between two structs, and one member of the result."""
    types = [w.type(), w.type()]
    struct, built = f"{{{types[0]}, [1 x {types[1]}]}}", []
    for _ in range(2):
        first = w.emit(f"insertvalue {struct} poison, {types[0]} {w.pick(types[0])}, 0")
        built.append(w.emit(f"insertvalue {struct} {first}, {types[1]} {w.pick(types[1])}, 1, 0"))
    chosen = w.emit(f"select i1 {w.condition()}, {struct} {built[0]}, {struct} {built[1]}")
    for type, indices in zip(types, ("0", "1, 0"), strict=True):
        w.result(type, w.emit(f"extractvalue {struct} {chosen}, {indices}"))


@kind("amdgcn", weight=2)
def bit_intrinsic(w: Writer) -> None:
    name, count = w.rng.choice(
        (
            *((name, 3) for name in ("ubfe", "sbfe", "perm", "alignbyte", "sad.u8", "sad.u16")),
            *((name, 2) for name in ("mul.u24", "mul.i24", "mulhi.u24", "mulhi.i24")),
            *(("sffbh", 1), ("lerp", 3)),
        )
    )
    w.result(I32, w.call(f"amdgcn.{name}", I32, *((I32, w.pick(I32)) for _ in range(count))))
