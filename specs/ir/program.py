"""A kernel as the compiler, the interpreter and the checker all see it.

Vectors and aggregates are gone, and so are the names of pure values. What remains is a graph of
blocks with their effects. Every operand is a term over **roots**: the inputs of `specs.ir.inputs`,
the addresses of memory objects, phis, and the results of statements. Because definitions dominate
uses, a term always means its value under the latest definition of each root.

Flags such as `nsw` are dropped and `undef` is zero. That picks one behaviour that the IR allows,
so code that matches this form refines the IR. Where the pick matters to a compiler, a loose
operation leaves it open.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from waveproof.specs.terms.core import Term, postorder


class Space(IntEnum):
    """Address spaces, numbered as in LLVM."""

    FLAT = 0
    GLOBAL = 1
    LOCAL = 3
    CONSTANT = 4
    PRIVATE = 5
    BUFFER = 8  # global memory, by way of a resource


class Scope(IntEnum):
    THREAD = 0
    WAVE = 1
    GROUP = 2
    AGENT = 3
    SYSTEM = 4


@dataclass(eq=False, kw_only=True)
class Statement:
    """`number` is its position in the kernel. `source` is its line of IR, for messages."""

    number: int
    source: str = ""


@dataclass(eq=False, kw_only=True)
class Synchronizing(Statement):
    """`ordering` is LLVM's word (`monotonic`, `acquire`, ...), or empty if not atomic.

    An access that `is_one_space` orders no other memory than its own. That is read with promises.
    """

    ordering: str = ""
    scope: Scope = Scope.SYSTEM
    is_one_space: bool = False

    @property
    def acquires(self) -> bool:
        return self.ordering in ("acquire", "acq_rel", "seq_cst")

    @property
    def releases(self) -> bool:
        return self.ordering in ("release", "acq_rel", "seq_cst")


@dataclass(eq=False, kw_only=True)
class Access(Synchronizing):
    """`size` bytes, little-endian. `base` names the object or argument it is based on, if known.

    The top `padding` bits belong to no value. `alias_class` is read only with poison: the IR may
    promise that no byte is written and reached under two classes.

    In `Space.BUFFER` the address is an offset, and `buffer` has the four words of the resource, the
    scalar offset, and any index. The chip's range check decides which bytes are reached. `cache`
    has the cache bits that the IR asks for, numbered as in its intrinsics. Where the IR's promises
    are read, an access whose address is `undef` or `poison` `is_anywhere`, and `arbitrary` has a
    bit for each byte that is written, set where that is one of the two. It is no operand. In that
    reading, the accesses that one `memcpy` or `memset` makes in a row share a `row` that is not 0.
    """

    space: Space
    address: Term
    size: int
    align: int
    volatile: bool = False
    nontemporal: bool = False
    base: str = ""
    padding: int = 0
    alias_class: str = ""
    buffer: tuple[Term, ...] = ()
    cache: int = 0
    is_anywhere: bool = False
    arbitrary: Term | None = None
    row: int = 0


@dataclass(eq=False, kw_only=True)
class Load(Access):
    """`invariant`: the IR says that nothing writes these bytes during the dispatch.

    `unclobbered` says that of the time before the load. When poison is tracked, the root `poison`
    has a bit for each byte, set if the byte is poison.
    """

    result: Term
    invariant: bool = False
    unclobbered: bool = False
    poison: Term | None = None


@dataclass(eq=False, kw_only=True)
class Store(Access):
    """When poison is tracked, `poison` has a bit for each byte, set if the byte is poison.

    One that `is_async` ends a load into LDS, and may land at any time until the next `AsyncWait`.
    """

    value: Term
    poison: Term | None = None
    is_async: bool = False


@dataclass(eq=False, kw_only=True)
class Atomic(Access):
    """`operation` is an `atomicrmw` word, or `cmpxchg` with `expected`. `result` was in memory.

    On vectors and on `bfloat`, the word is followed by the type of an element, as in `fadd.bf16`.
    Unless the IR rules it out, the address `may_be_private`, if it is flat, `may_be_fine_grained`,
    and `may_be_remote`: in fine-grained memory of the host or of another device. It `may_flush`
    subnormals in any mode if the IR says so.
    """

    operation: str
    value: Term
    result: Term
    expected: Term | None = None
    may_be_private: bool = False
    may_be_fine_grained: bool = False
    may_be_remote: bool = False
    may_flush: bool = False
    states_policy: bool = False  # it is an intrinsic, whose cache bits are all that it asks for


@dataclass(eq=False, kw_only=True)
class Fence(Synchronizing):
    """One that `is_local` orders only the accesses to LDS.

    `promised` is the memory that it orders under any compiler, which may be less. The fence that
    ends a load into LDS promises none.
    """

    is_local: bool = False
    promised: tuple[Space, ...] = (Space.LOCAL, Space.GLOBAL)


@dataclass(eq=False, kw_only=True)
class CounterWait(Fence):
    """`llvm.amdgcn.s.waitcnt`, or RDNA 4's wait for one `counter`.

    It has no ordering, but no access may pass it.
    """

    immediate: int
    counter: str = ""


@dataclass(eq=False, kw_only=True)
class AsyncWait(Fence):
    """`llvm.amdgcn.wait.asyncmark`, read as a wait for all asynchronous stores, marked or not."""


@dataclass(eq=False, kw_only=True)
class Barrier(Statement):
    """The work-items of a group meet. Any fences are statements of their own.

    One that `is_split` was signalled before some of the statements that precede it. To signal only
    here is one way to carry that out, but no other work-item can rely on those statements.
    """

    is_split: bool = False


@dataclass(eq=False, kw_only=True)
class Intrinsic(Statement):
    """An operation that is no function of one lane's values, or inline assembly.

    `name` has no `llvm.` and no type suffix (`amdgcn.readlane`). Inline assembly is named `asm`,
    and its `sizes` say how many of the results, and then of the arguments, make up each operand.
    """

    name: str
    args: tuple[Term, ...] = ()
    results: tuple[Term, ...] = ()
    text: str = ""
    constraints: str = ""
    sizes: tuple[int, ...] = ()


@dataclass(eq=False, kw_only=True)
class Collective(Intrinsic):
    """A function of the operands of a wave's work-items that reach it in one trip of each loop.

    It touches no memory. Accesses may pass it, unless it `orders_memory`. A DPP move whose
    `old_is_open` may leave anything in a lane that it does not write.
    """

    orders_memory: bool = False
    old_is_open: bool = False


@dataclass(eq=False, kw_only=True)
class MatrixOperation(Collective):
    """A whole wave runs it together."""


@dataclass(eq=False, kw_only=True)
class MatrixProduct(MatrixOperation):
    """`args` are the words of A, B, C and any indices or scales, and then its constants.

    `results` are those of D.
    """


@dataclass(eq=False, kw_only=True)
class Transposition(MatrixOperation):
    """`args` are the words that a load from LDS just gave, and then the bits of an element."""


@dataclass(eq=False, kw_only=True)
class Require(Statement):
    """Behaviour is undefined unless `condition` holds. Only read when poison is tracked."""

    condition: Term
    reason: str


@dataclass(eq=False)
class Phi:
    """`incoming` maps the index of each predecessor to the value that it passes."""

    result: Term
    incoming: dict[int, Term]


@dataclass(eq=False)
class Block:
    """With two `successors`, which differ, the first is taken when `condition` holds.

    With none the work-item is done, or has undefined behaviour if the block is `unreachable`.
    """

    name: str
    phis: list[Phi] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    successors: tuple[int, ...] = ()
    condition: Term | None = None
    unreachable: bool = False


@dataclass(eq=False)
class MemoryObject:
    """An alloca, an LDS variable or a global. `address` is the root that stands for its place.

    Dynamic LDS has size 0. A global has a `symbol`, by which the host finds it if it `is_exported`.
    It starts with `data`, unless it `is_set_outside`, by the host or a linker. `pointers` gives, by
    offset, the words of `data` that hold the address of an object plus a number. An alloca
    `may_forget` if a lifetime marker can come between a store to it and a load. Where the IR's
    promises are read, it `lives_apart_from` those that are never alive with it.
    """

    name: str
    space: Space
    size: int
    align: int
    address: Term
    data: bytes = b""
    writable: bool = True
    symbol: str = ""
    is_exported: bool = False
    is_set_outside: bool = False
    may_forget: bool = False
    lives_apart_from: frozenset[str] = frozenset()
    pointers: dict[int, tuple[MemoryObject, int]] = field(default_factory=dict, repr=False)

    @property
    def is_global(self) -> bool:
        return self.space in (Space.GLOBAL, Space.CONSTANT)

    @property
    def may_change(self) -> bool:
        return self.writable or self.is_set_outside


@dataclass(eq=False)
class Argument:
    """An explicit kernel argument. `space` is set for a pointer."""

    name: str
    offset: int
    size: int
    align: int
    space: Space | None = None
    pointee_align: int = 1
    noalias: bool = False
    readonly: bool = False
    writeonly: bool = False
    is_const: bool = False  # as OpenCL C declared it
    type_name: str = ""
    label: str = ""  # its name in the source, if that is known


@dataclass(eq=False)
class ShaderInput:
    """A scalar or a vector that comes in VGPRs, as the whole or a part of a `parameter`."""

    parameter: int
    roots: tuple[Term, ...]
    used: bool = False


@dataclass(eq=False)
class Shader:
    """`stage` is `cs`, `ps` and so on. `results` has the file and width of each returned word."""

    stage: str
    scalar_words: int = 0
    vector_inputs: list[ShaderInput] = field(default_factory=list)
    results: tuple[tuple[str, int], ...] = ()


CALL = "call."  # with a symbol after it, the operation of the exchange that a call is read as


class Call(NamedTuple):
    """The width of each word of the arguments, and from which each of the result's is extended."""

    arguments: tuple[int, ...]
    results: tuple[tuple[int, bool], ...]  # with whether that is by its sign


@dataclass(eq=False)
class Callee:
    """A plain function's words of arguments, in order, and the widths of those of its result.

    `stack` and `copies`, which are `byval` objects, go by offsets from the stack pointer.
    `obstacle` names what the description leaves out, if anything.
    """

    is_graphics: bool  # its convention is `amdgpu_gfx`
    scalars: list[Term] = field(default_factory=list)
    vectors: list[Term] = field(default_factory=list)
    stack: dict[int, Term] = field(default_factory=dict)
    copies: dict[str, int] = field(default_factory=dict)
    stack_size: int = 0
    results: tuple[int, ...] = ()
    calls: dict[str, Call] = field(default_factory=dict)  # of functions that are only declared
    is_constrained: bool = False  # it has such float intrinsics
    obstacle: str = ""


@dataclass(eq=False)
class Kernel:
    """Block 0 is the entry and has no predecessor. Every block can be reached from it.

    The hidden arguments start at `hidden_offset` of the kernel argument segment. `homes` has no
    meaning, and guides scheduling: in source order, the block in which the IR first computed each
    pure term, and how many statements of that block came before it. Reports use `text`, the
    lines of the function's body, and `sources`, the line of each of those terms and of each phi.
    `unknown` and `opaque` have the words of its IR that get those treatments in the vocabulary.
    """

    name: str
    blocks: list[Block]
    arguments: list[Argument] = field(default_factory=list)
    objects: list[MemoryObject] = field(default_factory=list)
    explicit_size: int = 0
    preloaded_size: int = 0  # of the leading arguments that ask to come in registers
    hidden_offset: int = 0
    flush_f32: bool = False
    flush_f16_f64: bool = False
    saturates: bool = False  # it sets FP16_OVFL, which its terms already allow for
    ieee_mode: bool = True
    dx10_clamp: bool = True
    min_group_size: int = 1
    max_group_size: int = 1024
    required_group_size: tuple[int, int, int] | None = None
    attributes: dict[str, str] = field(default_factory=dict)
    text: list[str] = field(default_factory=list)
    sources: dict[Term, str] = field(default_factory=dict)
    pointer_bits: int = 64  # of a global pointer: 32 on R600
    homes: dict[Term, tuple[int, int]] = field(default_factory=dict)
    shader: Shader | None = None
    callee: Callee | None = None
    code_object_version: int = 6  # it decides the layout of the hidden arguments
    printf_formats: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()
    opaque: tuple[str, ...] = ()
    mcpu: str = ""  # the chip that the interpreter stands for, where chips differ on an intrinsic

    def features_on(self, mcpu: str) -> dict[str, bool]:
        """The target features that the IR switches on or off, unless it is for another chip."""
        if self.attributes.get("target-cpu", "") not in ("", mcpu):
            return {}
        stated = self.attributes.get("target-features", "").split(",")
        return {each[1:]: each[0] == "+" for each in stated if each}

    @property
    def statements(self) -> list[Statement]:
        return [statement for block in self.blocks for statement in block.statements]

    @property
    def flat_arguments(self) -> list[str]:
        is_flat = (each for each in self.arguments if each.space == Space.FLAT)
        return [each.name for each in is_flat] if self.pointer_bits == 64 else []

    @property
    def has_stack(self) -> bool:
        """Whether a private object can be reached. A function's caller may have any."""
        return bool(self.callee) or any(item.space == Space.PRIVATE for item in self.objects)

    @property
    def lacks_stack(self) -> bool:
        """Whether it has a private access and no private object: the access then never runs."""
        accesses = (each for each in self.statements if isinstance(each, Access))
        return not self.has_stack and any(access.space == Space.PRIVATE for access in accesses)

    @property
    def has_dynamic_lds(self) -> bool:
        return any(item.space == Space.LOCAL and item.size == 0 for item in self.objects)


@dataclass(eq=False)
class Module:
    """`trusted` says what LLVM did to the IR before it was read, and `notes` what was left out.

    `variables` are the globals, outside LDS, that a kernel or the host can reach.
    """

    kernels: list[Kernel]
    triple: str = ""
    mcpu: str = ""
    code_object_version: int = 6
    trusted: tuple[str, ...] = ()
    pal_metadata: bytes | list[tuple[int, int]] | None = None  # MessagePack, or legacy pairs
    variables: list[MemoryObject] = field(default_factory=list)
    notes: tuple[str, ...] = ()


def data_of(access: Access) -> tuple[Term, ...]:
    match access:
        case Store(poison=Term() as poison):
            return (access.value, poison)
        case Atomic(expected=Term() as expected):
            return (access.value, expected)
        case Store() | Atomic():
            return (access.value,)
    return ()


def operands(statement: Statement) -> tuple[Term, ...]:
    match statement:
        case Access():
            return (statement.address, *data_of(statement), *statement.buffer)
        case Intrinsic():
            return statement.args
        case Require():
            return (statement.condition,)
    return ()


def results(statement: Statement) -> tuple[Term, ...]:
    if isinstance(statement, Load) and statement.poison is not None:
        return (statement.result, statement.poison)
    if isinstance(statement, Load | Atomic):
        return (statement.result,)
    return statement.results if isinstance(statement, Intrinsic) else ()


def ignores_memory(statement: Statement) -> bool:
    return isinstance(statement, Collective) and not statement.orders_memory


def with_pointees(objects: Iterable[MemoryObject]) -> set[MemoryObject]:
    """`objects`, and all that can be reached through the addresses in their initial values."""
    found, pending = set[MemoryObject](), list(objects)
    while pending:
        if (item := pending.pop()) not in found:
            found.add(item)
            pending += (target for target, _ in item.pointers.values())
    return found


def terms_of(kernel: Kernel) -> list[Term]:
    """Every term of the kernel, each after its operands."""
    tops: list[Term] = []
    for block in kernel.blocks:
        tops += [value for phi in block.phis for value in phi.incoming.values()]
        tops += [term for statement in block.statements for term in operands(statement)]
        tops += [] if block.condition is None else [block.condition]
    return postorder(tops)
