"""Calls. After inlining they can only go to intrinsics or to inline assembly."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import inputs
from waveproof.specs.ir.arithmetic import Value
from waveproof.specs.ir.assembly import outputs_and_inputs, scalar_arguments
from waveproof.specs.ir.builder import Reading
from waveproof.specs.ir.intrinsics import INTRINSICS
from waveproof.specs.ir.program import Barrier, CounterWait, Fence, Intrinsic, MatrixProduct, Scope
from waveproof.specs.llvm.lower import buffers, copies, poison
from waveproof.specs.llvm.lower.frame import Frame, marked
from waveproof.specs.llvm.lower.lanes import collectives
from waveproof.specs.llvm.lower.lanes.words import first, words_of
from waveproof.specs.llvm.lower.memory import Place
from waveproof.specs.llvm.lower.signature import kernarg_address
from waveproof.specs.llvm.lower.values import spread, unpack
from waveproof.specs.llvm.syntax import Attributes, Instruction, stated_align
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import MIXED_FORMATS, SMALL_FORMATS
from waveproof.specs.terms.operations import OPEN

_TYPE_SUFFIX = re.compile(r"\.(v\d+)?(i|f|bf|p)\d+$")
_MATRIX_SUFFIXES = re.compile(r"(\.tied)?(\.v\d+\w+(\.i\d+)*)*$")
_SPARSE_DEPTH = re.compile(r"\.swmmac\.\w+\.16x16x(\d+)")
_ADDEND = 2  # its place among the operands of a matrix intrinsic

# Each of these has one row.
_FAMILIES = ("amdgcn.mfma.", "amdgcn.smfmac.", "amdgcn.wmma.", "amdgcn.swmmac.", "dbg.")

_GROUP_BARRIER = "-1"
_UNPAIRED = "the signal of a barrier and the wait for it must follow each other in one block"

# Inline assembly that has only comments and pauses.
_IDLE = re.compile(r"(?:[ \t]*(?:(?:v_nop(?:_e64)?|s_nop \d+)[ \t]*)?(?:;.*)?(?:\n|\Z))*+")

_FP16_OVERFLOW = 1 | 23 << 6  # bit 23 of MODE, as an operand names it

_MAY_SIGNAL = ("minnum", "maxnum")  # by the LangRef, a signalling NaN may give a NaN
_EXTREMES = (*_MAY_SIGNAL, "minimumnum", "maximumnum")


@lru_cache(maxsize=4096)
def intrinsic_name(callee: str) -> str:
    """The name without `@llvm.` and type suffixes, or nothing if the callee is no intrinsic."""
    if not callee.startswith("@llvm."):
        return ""
    name = callee.removeprefix("@llvm.")
    while name not in INTRINSICS and (suffix := _TYPE_SUFFIX.search(name)):
        name = name[: suffix.start()]
    if name in INTRINSICS:
        return name
    return next((family[:-1] for family in _FAMILIES if name.startswith(family)), name)


def _input(frame: Frame, name: str, root: Term | None, width: int) -> Term:
    """With no `root`, it is the address of the hidden arguments."""
    kernel = frame.kernel
    is_waived = "amdgpu-no-" + name.removeprefix("amdgcn.").replace(".", "-") in kernel.attributes
    # A kernel always has its ids in x, and LLVM marks even one that reads them as not asking.
    if is_waived and root not in (inputs.ITEM_ID[0], inputs.GROUP_ID[0]):
        frame.builder.require(T.FALSE, "an attribute says that the kernel does not ask for this")
    if root is None:
        return kernarg_address(kernel.hidden_offset, width)
    sizes = dict(zip(inputs.ITEM_ID, kernel.required_group_size or (), strict=False))
    return T.const(0, width) if sizes.get(root) == 1 else T.resize(root, width)


def _is_quiet(attributes: Attributes, value: Value, *, in_nests: bool) -> bool:
    """Whether no element is a signalling NaN, so that either kind of minimum will do."""
    never_nan = "nan" in attributes.get("nofpclass", ())
    return never_nan or (in_nests and all(each.op.startswith(("fmin", "fmax")) for each in value))


def _pure(frame: Frame, name: str, instruction: Instruction, args: Sequence[Value]) -> Value:
    row = INTRINSICS[name]
    if instruction.has_bfloat and not row.takes_bfloat:
        if row.form == "whole" or name.startswith("amdgcn."):
            raise Unsupported(f"llvm.{name} is not supported on bfloat")
        return frame.on_bfloats(instruction, name, args, partial(_pure, frame, name))
    floats, type, kernel = frame.floats(instruction), instruction.type, frame.kernel
    # Outside IEEE mode the chip takes a signalling NaN for a quiet one.
    never_signals = not (kernel.ieee_mode or kernel.shader or frame.outline.is_r600)
    is_open = name in _MAY_SIGNAL and frame.builder.reading is Reading.PROMISES
    is_quiet = partial(_is_quiet, in_nests=not is_open)  # an open nest is compared as a whole
    if name in _EXTREMES and (
        never_signals or all(map(is_quiet, instruction.attributes[1:], args))
    ):
        floats = floats._replace(flags=floats.flags | {"nnan"})
    if row.form == "whole":
        return tuple(row.meaning(floats, *args))
    fields = zip(row.meaning, type.members if type.kind == "struct" else [type], strict=True)
    value = tuple(
        scalar
        for meaning, field in fields
        for scalar in map(
            partial(meaning, floats, field.scalar.width),
            *(spread(arg, field.count) for arg in args),
        )
    )
    if is_open:
        return tuple(marked(each, OPEN) if each.op in ("fmin", "fmax") else each for each in value)
    return value


def _place(frame: Frame, instruction: Instruction, position: int) -> Place:
    volatile = instruction.operands[-1].text == "true"
    align = stated_align(instruction.attributes[1 + position])
    return frame.place(instruction.operands[position], align, volatile, is_certain=False)


def _length(frame: Frame, instruction: Instruction) -> Term:
    return frame.defined(instruction.operands[2], "the length")[0]


def _copy(how: Callable[..., None], frame: Frame, instruction: Instruction) -> None:
    target, source = _place(frame, instruction, 0), _place(frame, instruction, 1)
    how(frame.memory, target, source, _length(frame, instruction))


def _fill(frame: Frame, instruction: Instruction) -> None:
    byte = instruction.operands[1]
    is_poison = frame.poison(byte)[0] if frame.builder.suspects_poison else None
    target, length = _place(frame, instruction, 0), _length(frame, instruction)
    copies.fill(frame.memory, target, frame.value(byte)[0], is_poison, length)


def _assume(frame: Frame, instruction: Instruction) -> None:
    (condition,) = frame.defined(instruction.operands[0], "an assumption", is_certain=True)
    frame.builder.require(condition, "an assumption is false", is_certain=True)


def _lifetime(frame: Frame, instruction: Instruction) -> None:
    """An alloca holds nothing at either end of its life."""
    base, block = frame.origins.of(instruction.operands[-1]).base, frame.builder.current
    index = len(frame.builder.blocks[block].statements)
    frame.lifetimes.setdefault(base, []).append((block, index))
    if frame.builder.reading is Reading.STRICT:
        item = frame.memory.objects.get(frame.value(instruction.operands[-1])[0])
        if item is not None:
            place = Place(item.space, item.address, item.align, item.name)
            frame.memory.store(place, T.const(0, 8 * item.size), T.const(-1, item.size))


def _fenced_barrier(frame: Frame, instruction: Instruction) -> None:
    frame.builder.emit(Fence(number=0, ordering="release", scope=Scope.GROUP))
    frame.builder.emit(Barrier(number=0))
    frame.builder.emit(Fence(number=0, ordering="acquire", scope=Scope.GROUP))


def _wait(frame: Frame, instruction: Instruction) -> None:
    (counts,) = frame.value(instruction.operands[0])
    counter = instruction.word.partition(".s.wait.")[2]
    frame.builder.emit(CounterWait(number=0, immediate=counts.value & 0xFFFF, counter=counter))


def _position(frame: Frame, half_of_barrier: Instruction) -> tuple[int, int]:
    if half_of_barrier.operands[0].text != _GROUP_BARRIER:
        raise Unsupported(
            f"only the barrier {_GROUP_BARRIER}, that of the work-group, is supported"
        )
    block = frame.builder.current
    return block, len(frame.builder.blocks[block].statements)


def _signal(frame: Frame, instruction: Instruction) -> None:
    require_no_signal(frame)
    frame.signal = _position(frame, instruction)


def _signalled_barrier(frame: Frame, instruction: Instruction) -> None:
    here = _position(frame, instruction)
    if frame.signal is None or frame.signal[0] != here[0]:
        raise Unsupported(_UNPAIRED)
    frame.builder.emit(Barrier(number=0, is_split=frame.signal != here))
    frame.signal = None


def require_no_signal(frame: Frame) -> None:
    if frame.signal:
        raise Unsupported(_UNPAIRED)


def _set_register(frame: Frame, instruction: Instruction) -> None:
    """Triton starts a kernel so if it converts to 8 bits. Our code clamps, and keeps its mode."""
    texts = [operand.text for operand in instruction.operands]
    is_kernel = not (frame.kernel.shader or frame.kernel.callee)
    if texts != [str(_FP16_OVERFLOW), "1"] or frame.builder.current or not is_kernel:
        raise Unsupported("llvm.amdgcn.s.setreg can only set FP16_OVFL, in a kernel's first block")
    frame.saturate()


def _statement(frame: Frame, instruction: Instruction, name: str) -> None:
    values = (frame.defined(operand, "an operand") for operand in instruction.operands)
    args = tuple(scalar for value in values for scalar in value)
    results = tuple(frame.builder.root(width) for _, width in instruction.type.scalars)
    frame.builder.emit(Intrinsic(number=0, name=name, args=args, results=results))
    frame.values[instruction.result] = results


def _assembly(frame: Frame, instruction: Instruction) -> None:
    """A vector is passed as its words. An SGPR gets the first lane's."""
    builder, type = frame.builder, instruction.type
    values = [frame.defined(operand, "an operand") for operand in instruction.operands]
    args = [value if len(value) == 1 else words_of(value) for value in values]
    results: list[Sequence[Term]] = []
    scalars: list[Term] = []
    for member in type.members if type.kind == "struct" else [type] * bool(type.scalars):
        if not member.width:
            raise Unsupported("an operand of aggregate type is not supported")
        widths = [32] * -(-member.width // 32) if member.scalar_count > 1 else [member.width]
        results.append([builder.root(width) for width in widths])
        scalars += unpack(T.concat(*results[-1]), member)
    statement = Intrinsic(number=0, name="asm", sizes=tuple(map(len, (*results, *args))))
    statement.args, statement.results = tuple(chain(*args)), tuple(chain(*results))
    assert instruction.assembly is not None
    text, statement.constraints = instruction.assembly
    statement.text = text.replace("\r", "\n")  # LLVM ends a line, and so a comment, at either
    if builder.reading is Reading.PROMISES and _IDLE.fullmatch(statement.text):
        frame.values[instruction.result] = _passed_through(statement, scalars)
        return
    with suppress(Unsupported):  # whoever needs its operands refuses it
        pairs = zip(statement.args, scalar_arguments(statement), strict=True)
        statement.args = tuple(first(builder, arg) if in_sgpr else arg for arg, in_sgpr in pairs)
    builder.emit(statement)
    frame.values[instruction.result] = tuple(scalars)


def _passed_through(idle: Intrinsic, scalars: list[Term]) -> Value:
    """A result in a VGPR is the operand that is tied to it. Nothing defines the others."""
    same: dict[Term, Term] = {}
    with suppress(Unsupported):
        written, read = outputs_and_inputs(idle)
        tied = {str(n): each.terms for n, each in enumerate(written) if each.constraint == "v"}
        for constraint, terms in read:
            pairs = zip(tied.get(constraint, ()), terms, strict=False)
            same |= {result: term for result, term in pairs if result.width == term.width}
    return tuple(T.substitute(scalar, same) for scalar in scalars)


def _split(scalars: tuple[Term, ...], width: int) -> list[Term]:
    whole = T.concat(*scalars)
    return [T.extract(whole, low, width) for low in range(0, whole.width, width)]


def _unused_half(instruction: Instruction) -> int | None:
    """With whole rows in each lane, a 16-bit element of C and D takes only half of its word."""
    if instruction.type.scalar.width != 16 or instruction.operands[0].type.count != 16:
        return None
    return int(instruction.operands[-1].text != "true")


def _matrix_product(frame: Frame, instruction: Instruction) -> None:
    """Unused halves pass from C to D. A `tied` intrinsic says so, and any other allows it."""
    builder, unused = frame.builder, _unused_half(instruction)
    words, flags = [], []
    for position, operand in enumerate(instruction.operands):
        if position == _ADDEND and unused is not None:
            scalars = frame.value(operand)
            if builder.suspects_poison:
                is_poison = poison.any_of(frame.poison(operand)[1 - unused :: 2])
                builder.require(T.not_(is_poison), "an operand is poison")
        else:
            scalars = frame.defined(operand, "an operand")
        if scalars[0].width == 1:
            flags.append(T.zext(scalars[0], 32))
        elif position - len(flags) > _ADDEND and (depth := _SPARSE_DEPTH.search(instruction.word)):
            # The type of the indices may be wider than the two bits for each element of A.
            used = min(int(depth[1]) * instruction.type.count // 16, 32)
            words.append(T.zext(T.resize(T.concat(*scalars), used), 32))
        else:
            words += _split(scalars, 32)

    width = instruction.type.scalar.width
    results = tuple(builder.root(32) for _ in range(instruction.type.scalar_count * width // 32))
    name = _MATRIX_SUFFIXES.sub("", instruction.word.removeprefix("@llvm."), count=1)
    builder.emit(MatrixProduct(number=0, name=name, args=(*words, *flags), results=results))
    frame.values[instruction.result] = tuple(_split(results, width))
    if unused is not None and builder.suspects_poison:
        passed, is_tied = frame.poison(instruction.operands[_ADDEND]), ".tied" in instruction.word
        frame.poisons[instruction.result] = tuple(
            T.FALSE if n % 2 != unused else bit if is_tied else T.TRUE
            for n, bit in enumerate(passed)
        )


def _scaled_product(frame: Frame, call: Instruction) -> None:
    """The formats of the factors join the name. LLVM takes two constant zeros for no scales."""
    a, b, c, *rest = (frame.defined(operand, "an operand") for operand in call.operands)
    (a_format,), (b_format,), (a_byte,), (a_scale,), (b_byte,), (b_scale,) = rest
    name, args = intrinsic_name(call.word), list[Term]()
    for factor, number in ((a, a_format.value), (b, b_format.value)):
        if number >= len(MIXED_FORMATS) or len(factor) < SMALL_FORMATS[MIXED_FORMATS[number]].width:
            raise Unsupported(f"a factor of {len(factor)} words has no format {number}")
        name += f".{MIXED_FORMATS[number]}"
        args += factor[: SMALL_FORMATS[MIXED_FORMATS[number]].width]
    args += c
    if a_scale is b_scale is T.const(0, 32):
        name = name.replace(".scale", "")
    elif (a_byte.value | b_byte.value) > 3:
        raise Unsupported("a scale has only the bytes 0 to 3")
    else:
        selects = ((a_byte.value >> n & 1) | (b_byte.value >> n & 1) << 1 for n in range(2))
        args += (a_scale, b_scale, *(T.const(each, 32) for each in selects))
    results = tuple(frame.builder.root(32) for _ in c)
    frame.builder.emit(MatrixProduct(number=0, name=name, args=tuple(args), results=results))
    frame.values[call.result] = results


def _refusal(frame: Frame, callee: str) -> Unsupported:
    if callee[0] != "@":
        return Unsupported("indirect calls are not supported")
    if "ocl_image" in callee or "sampler" in callee or callee.startswith("@llvm.amdgcn.image."):
        return Unsupported("images are not supported")
    if callee.startswith("@llvm."):
        return Unsupported(f"the intrinsic {callee[1:]} is not supported")
    if callee in frame.outline.functions:
        return Unsupported(f"the function {callee[1:]} cannot be inlined")
    return Unsupported(f"the function {callee[1:]} is not defined")


_SPECIAL: dict[str, Callable[[Frame, Instruction], None]] = {
    "copy": partial(_copy, copies.copy),
    "move": partial(_copy, copies.move),
    "fill": _fill,
    "lifetime": _lifetime,
    "assume": _assume,
    "barrier": lambda frame, instruction: frame.builder.emit(Barrier(number=0)),
    "signal": _signal,
    "signalled-barrier": _signalled_barrier,
    "wait": _wait,
    "set-register": _set_register,
    "fenced-barrier": _fenced_barrier,
    "matrix": _matrix_product,
    "scaled-matrix": _scaled_product,
    **buffers.READERS,
}


def call(frame: Frame, instruction: Instruction) -> None:
    name = "asm" if instruction.assembly else intrinsic_name(instruction.word)
    if name.startswith("amdgcn." if frame.outline.is_r600 else "r600."):
        raise Unsupported(f"llvm.{name} does not exist on {frame.outline.triple}")
    if frame.kernel.shader:
        from waveproof.specs.llvm.lower.shader import effects  # no kernel's proof trusts it

        if effects.read_call(frame, instruction, name):
            return
    if (row := INTRINSICS.get(name)) is None:
        raise _refusal(frame, instruction.word)
    if row.form in ("elementwise", "whole"):
        args = [frame.value(operand) for operand in instruction.operands]
        frame.define(instruction, name, args, _pure(frame, name, instruction, args))
    elif row.form == "input":
        value = _input(frame, name, row.meaning, instruction.type.width)
        frame.define(instruction, name, (), (value,))
    elif row.form == "special":
        _SPECIAL[row.meaning](frame, instruction)
    elif row.form == "lanes":
        collectives.read(frame, instruction, name)
    elif instruction.assembly:
        _assembly(frame, instruction)
    elif row.form == "statement":
        _statement(frame, instruction, name)
    else:
        frame.values[instruction.result] = tuple(T.const(0, w) for _, w in instruction.type.scalars)
    frame.promise_result(instruction)
