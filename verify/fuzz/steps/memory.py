"""Steps that use memory. A work-item touches only its own bytes, except in two patterns.

Those are an exchange through LDS between barriers, and an atomic that commutes and returns nothing.
"""

from typing import NamedTuple

from waveproof.verify.fuzz.values import I1, I8, I32, I64, Type, edge_bytes
from waveproof.verify.fuzz.writer import CONSTANT, GLOBAL, LOCAL, PRIVATE, Writer, kind

_REGION = 64
_RAW_BUFFER = 0x31027000  # the last word of a resource, for every chip
_BUFFER_TYPES = (I8, Type(16), I32, I32, Type(32, lanes=2), Type(32, lanes=4))
_COMMUTING = ("add", "sub", "and", "or", "xor", "min", "max", "umin", "umax")
_OTHER_ATOMICS = ("xchg", "cmpxchg", "nand", "uinc_wrap", "udec_wrap", "usub_cond", "usub_sat")
_FLOAT_ATOMICS = ("fadd", "fadd", "fsub", "fminimum", "fmaximum")
_SCOPES = ('syncscope("workgroup")', 'syncscope("agent")', 'syncscope("agent-one-as")', "")
_ORDERINGS = ("monotonic", "monotonic", "acquire", "release", "acq_rel", "seq_cst")


class _Pointer(NamedTuple):
    type: str
    name: str
    align: int = 16

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def _copy(name: str, target: _Pointer, source: _Pointer | str, length: int | str) -> str:
    to, start = (
        p if isinstance(p, str) else f"{p.type} align {p.align} {p.name}" for p in (target, source)
    )
    return f"call void @llvm.{name}({to}, {start}, i32 {length}, i1 false)"


def _region(w: Writer, type: str) -> _Pointer:
    """The work-item's own bytes of an address space. They start with values from its input."""
    if type not in w.regions:
        name = w.regions[type] = w.fresh("%region")
        if type == GLOBAL:
            w.entry.append(
                f"{name} = getelementptr i8, {GLOBAL} %own.out, i32 {w.slot(_REGION, 16)}"
            )
            return _Pointer(type, name)
        if type == LOCAL:
            array = f"[{w.recipe.group_size} x [{_REGION} x i8]]"
            w.globals.append(f"@lds = internal addrspace(3) global {array} poison, align 16")
            w.entry.append(f"{name} = getelementptr {array}, {LOCAL} @lds, i32 0, i32 %item")
        else:
            w.entry.append(f"{name} = alloca [{_REGION // 4} x i32], align 16, addrspace(5)")
        w.entry.append(_copy("memcpy", _Pointer(type, name), _Pointer(GLOBAL, "%own.in"), _REGION))
    return _Pointer(type, w.regions[type])


def _own(w: Writer, private: bool = True) -> _Pointer:
    spaces = [GLOBAL] + [LOCAL] * w.has("lds") + [PRIVATE] * (private and w.has("private"))
    first, second = w.rng.choice(spaces), w.rng.choice(spaces)
    if not w.has("flat") or w.chance(60):
        return _region(w, first)
    a, b = (w.emit(f"addrspacecast {_region(w, space)} to ptr") for space in (first, second))
    return _Pointer("ptr", w.emit(f"select i1 {w.condition()}, ptr {a}, ptr {b}"))


def _within(w: Writer, region: _Pointer, size: int, align: int = 0) -> _Pointer:
    """A place for `size` bytes, which are at most half the region."""
    align = align or w.rng.choice((1, 2, 4, 4, min(size & -size, 16), min(size & -size, 16)))
    name, reach = region.name, 0
    if w.chance(60):
        count = _REGION // 2 // align
        index = w.small(count)
        if w.chance(30):  # One too low, and put right by a constant.
            index = w.op("add nsw", I32, w.op("add nsw", I32, index, -1), 1)
        name = w.emit(f"getelementptr inbounds [{align} x i8], {region}, i32 {index}")
        reach = (count - 1) * align
    offset = w.rng.randrange(0, _REGION - reach - size + 1, align)
    return _Pointer(region.type, w.offset(region.type, name, offset), align)


def _stored_type(w: Writer) -> Type:
    type = w.type()
    type = I8 if type.width % 8 else type
    return type if type.bits <= 4 * _REGION else type.scalar


def _options(w: Writer, type: Type, place: _Pointer, orderings: tuple[str, ...]) -> tuple[str, str]:
    """What comes after the opcode of a load or store, and after its pointer."""
    style, scope, ordering = w.rng.randrange(10), w.rng.choice(_SCOPES), w.rng.choice(orderings)
    if style == 0 and type in (I32, I64) and 8 * place.align >= type.width and w.has("all_atomics"):
        return "atomic", f" {scope} {ordering}, align {place.align}"
    hint = ", !nontemporal !{i32 1}" if style == 1 else ""
    return "volatile" if style == 2 else "", f", align {place.align}{hint}"


@kind("memory", weight=5)
def load(w: Writer) -> None:
    type = _stored_type(w)
    place = _within(w, _own(w), type.bits // 8)
    before, after = _options(w, type, place, ("monotonic", "acquire", "seq_cst"))
    w.current.is_uniform = False
    w.result(type, w.emit(f"load {before} {type}, {place}{after}"))


@kind("memory", weight=5)
def store(w: Writer) -> None:
    type = _stored_type(w)
    place = _within(w, _own(w), type.bits // 8)
    before, after = _options(w, type, place, ("monotonic", "release", "seq_cst"))
    w.do(f"store {before} {type} {w.plain_bits(type, w.pick(type))}, {place}{after}")


@kind("memory", weight=2)
def lookup(w: Writer) -> None:
    """A load from memory that nothing writes."""
    type, table = _stored_type(w), _Pointer(GLOBAL, "%in")
    data = "".join(f"\\{byte:02X}" for byte in edge_bytes(w.rng, _REGION, w.types))
    if w.chance(50):
        table = _Pointer(CONSTANT, w.fresh("@table"))
        array = f'[{_REGION} x i8] c"{data}"'
        w.globals.append(f"{table.name} = internal addrspace(4) constant {array}, align 16")
    place = _within(w, table, type.bits // 8)
    w.result(type, w.emit(f"load {type}, {place}, align {place.align}"))


@kind("memory")
def block_transfer(w: Writer) -> None:
    name, size = w.rng.choice(("memcpy", "memmove", "memset")), w.rng.choice((1, 2, 4, 8, 16, 32))
    target = _within(w, _own(w), size)
    source: _Pointer | str = f"i8 {w.pick(I8)}"
    if name != "memset":
        source = _within(w, _own(w) if name == "memmove" else _Pointer(GLOBAL, "%own.in"), size)
    w.do(_copy(name, target, source, w.small(size) if w.chance(40) else w.rng.randint(1, size)))


def _through_resource(w: Writer, pointer: str, records: int, offset: str) -> list[tuple[str, str]]:
    """The last operands of a raw buffer intrinsic. Some work-items are masked, as in Triton."""
    parts = f"{GLOBAL} {pointer}, i16 0, i64 {records}, i32 {_RAW_BUFFER}"
    resource = w.emit(f"call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1({parts})")
    if w.chance(60):
        offset = w.emit(f"select i1 {w.condition()}, i32 {offset}, i32 -2147483648")
    policy = str(w.rng.choice((0, 0, 1, 2)))
    return [("ptr addrspace(8)", resource), ("i32", offset), ("i32", "0"), ("i32", policy)]


@kind("memory amdgcn")
def buffer_load(w: Writer) -> None:
    type = w.rng.choice(_BUFFER_TYPES)
    offset = w.op("add", I32, w.op("shl", I32, w.small(8), 2), 4 * w.rng.randrange(4))
    operands = _through_resource(w, "%in", 4 * w.rng.randrange(_REGION // 4), offset)
    w.current.is_uniform = False
    w.result(type, w.call("amdgcn.raw.ptr.buffer.load", type, *operands))


@kind("memory amdgcn")
def buffer_write(w: Writer) -> None:
    type = w.rng.choice(_BUFFER_TYPES)
    place = _within(w, _region(w, GLOBAL), type.bits // 8, 8)
    own, start = (w.emit(f"ptrtoint {GLOBAL} {name} to i32") for name in (place.name, "%out"))
    operands = _through_resource(w, "%out", 0x7FFFFFFE, w.op("sub", I32, own, start))
    operands.insert(0, (str(type), w.pick(type)))
    if type is I32 and w.has("atomics"):
        word = w.rng.choice(("add", "smin", "umax", "xor", "swap"))
        w.current.is_uniform = False
        w.result(type, w.call(f"amdgcn.raw.ptr.buffer.atomic.{word}", type, *operands))
    else:
        listed = ", ".join(" ".join(operand) for operand in operands)
        w.do(f"call void @llvm.amdgcn.raw.ptr.buffer.store({listed})")


@kind("memory flat amdgcn")
def space_test(w: Writer) -> None:
    pointer = _own(w)
    flat = pointer.name if pointer.type == "ptr" else w.emit(f"addrspacecast {pointer} to ptr")
    w.current.is_uniform = False
    w.result(I1, w.call(f"amdgcn.is.{w.rng.choice(('shared', 'private'))}", I1, ("ptr", flat)))


def _synchronization(w: Writer) -> str:
    return f"{w.rng.choice(_SCOPES)} {w.rng.choice(_ORDERINGS)}"


@kind("atomics", weight=3)
def own_atomic(w: Writer) -> None:
    """Without the feature `all_atomics`: 32 bits, few operations, and a result only from LDS."""
    is_full = w.has("all_atomics")
    type = w.rng.choice((I32, I32, I32, I64, I64, Type(16), I8)) if is_full else I32
    place = _within(w, _own(w, private=False), type.width // 8, type.width // 8)
    operation = w.rng.choice(_COMMUTING + (_OTHER_ATOMICS if is_full else ("xchg",)))
    operands, order = f"{place}, {type} {w.pick(type)}", _synchronization(w)
    if operation == "cmpxchg":
        pair = w.emit(f"cmpxchg {operands}, {type} {w.pick(type)} {order} monotonic")
        old = w.emit(f"extractvalue {{{type}, i1}} {pair}, 0")
    else:
        old = w.emit(f"atomicrmw {operation} {operands} {order}")
    w.current.is_uniform = False
    if w.chance(70) and (is_full or place.type == LOCAL):
        w.result(type, old)


@kind("atomics all_atomics floats")
def float_atomic(w: Writer) -> None:
    type, operation = w.type(True, vectors=False), w.rng.choice(_FLOAT_ATOMICS)
    address = w.offset(GLOBAL, "%own.out", w.slot(type.width // 8, 8, f"f{type.width}"))
    operands = f"{GLOBAL} {address}, {type} {w.pick(type)} {_synchronization(w)}"
    w.current.is_uniform = False
    promise = ", !amdgpu.no.fine.grained.memory !{}" * w.chance(60)
    w.result(type, w.emit(f"atomicrmw {operation} {operands}{promise}"))


@kind("atomics")
def shared_atomic(w: Writer) -> None:
    type = I64 if w.chance(30) and w.has("all_atomics") else I32
    address = w.offset(GLOBAL, "%out", w.slot(type.width // 8, 8))
    operands = f"{GLOBAL} {address}, {type} {w.pick(type)}"
    w.emit(f'atomicrmw {w.rng.choice(_COMMUTING)} {operands} syncscope("agent") monotonic')


@kind("atomics")
def fence(w: Writer) -> None:
    w.do(f"fence {w.rng.choice(_SCOPES)} {w.rng.choice(_ORDERINGS[2:])}")


def _barrier(w: Writer) -> None:
    if w.has("r600"):
        w.do("call void @llvm.r600.group.barrier()")
        return
    w.do('fence syncscope("workgroup") release')
    w.do("call void @llvm.amdgcn.s.barrier()")
    w.do('fence syncscope("workgroup") acquire')


@kind("lds barriers", weight=2)
def exchange(w: Writer) -> None:
    if not w.is_convergent:
        return
    type, size, name = _stored_type(w).scalar, w.recipe.group_size, w.fresh("@exchange")
    w.globals.append(f"{name} = internal addrspace(3) global [{size} x {type}] poison")
    mine = w.emit(f"getelementptr {type}, {LOCAL} {name}, i32 %item")
    w.do(f"store {type} {w.pick(type)}, {LOCAL} {mine}")
    _barrier(w)
    other = w.op("urem", I32, w.pick(I32), size)
    theirs = w.emit(f"getelementptr {type}, {LOCAL} {name}, i32 {other}")
    w.result(type, w.emit(f"load {type}, {LOCAL} {theirs}"))
    _barrier(w)


@kind("pressure", bodies=1)
def pressure(w: Writer) -> None:
    """Volatile loads before the body and stores after it keep many registers in use."""
    type = Type(32, lanes=16 if w.has("spills") else 4)
    count = w.rng.choice((2, 6, 9, 17) if w.has("spills") else (2, 4))
    held = [w.emit(f"load volatile {type}, {GLOBAL} %own.in, align 16") for _ in range(count)]
    held = [w.op("xor", type, value, number) for number, value in enumerate(held)]
    w.write(w.current.step.bodies[0])
    for value in held:
        w.output(type, value, volatile="volatile")
