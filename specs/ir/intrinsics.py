"""One row for each intrinsic of a kernel. Names have no `llvm.` and no type suffix.

The reader, the compiler and the interpreter all go by these rows, and list no names of their own.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

from waveproof.specs.ir import amdgcn as A
from waveproof.specs.ir import generic as G
from waveproof.specs.ir import inputs
from waveproof.specs.ir.arithmetic import INTEGER, Floats, Value, bytes_of, overflows
from waveproof.specs.ir.conversions import convert
from waveproof.specs.terms import build as T
from waveproof.specs.terms.conversions import CONVERSIONS
from waveproof.specs.terms.core import Term

Scalar = Callable[..., Term]  # takes the float context, the width of its result, and scalars


class Row(NamedTuple):
    """`form` says how a call is read, and what the `meaning` is:

    `elementwise`  a `Scalar` for each field of the result
    `whole`        a function of the float context and of whole values
    `input`        a root of the launch, which may point into a `segment`
    `statement`    the name of what an `Intrinsic` statement does, by way of any `instruction`
    `lanes`        the same for an operation across lanes, which is read as `Collective`s
    `special`      the name of the reader's own way to read it
    `hint`         nothing: the call is dropped

    LLVM says of some that a poison operand `poisons` the result. Fast-math flags let one that
    `relaxes` be computed on real numbers. A `uniform` result is the same in all active lanes.
    The meaning of one that `takes_bfloat` gets the bits of a `bfloat`, and not a `float`.
    """

    form: str
    meaning: Any = None
    poisons: bool = False
    relaxes: bool = False
    uniform: bool = False
    instruction: str = ""
    segment: str = ""
    takes_bfloat: bool = False


def _each(*fields: Scalar, poisons: bool = False, relaxes: bool = False) -> Row:
    return Row("elementwise", fields, poisons, relaxes)


def _bits(*meanings: Callable[..., Term], poisons: bool = False) -> Row:
    def field(meaning: Callable[..., Term]) -> Scalar:
        return lambda floats, width, *args: meaning(*args)

    return _each(*map(field, meanings), poisons=poisons)


def _moving(meaning: Callable[..., Term]) -> Row:
    return _bits(meaning)._replace(takes_bfloat=True)


def _floats(meaning: Callable[..., Term], relaxes: bool = False) -> Row:
    return _each(lambda floats, width, *args: meaning(floats, *args), relaxes=relaxes)


def _operation(op: str) -> Scalar:
    return lambda floats, width, *args: floats.apply(op, *args)


def _same(op: str, relaxes: bool = False) -> Row:
    return _each(_operation(op), relaxes=relaxes)


def _reduction(step: Row) -> Row:
    def meaning(floats: Floats, *args: Value) -> Value:
        scalars = [scalar for arg in args for scalar in arg]
        return (reduce(partial(step.meaning[0], floats, scalars[0].width), scalars),)

    return Row("whole", meaning)


def _division_scale(op: str) -> Scalar:
    return lambda f, w, top, bottom, of_top: f.apply(op, T.ite(of_top, top, bottom), bottom, top)


def _rows(names: str, row: Row) -> dict[str, Row]:
    return dict.fromkeys(names.split(), row)


def _statement(action: str, instruction: str = "", uniform: bool = False) -> Row:
    return Row("statement", action, uniform=uniform, instruction=instruction)


def _lanes(action: str, instruction: str = "", uniform: bool = False) -> Row:
    return Row("lanes", action, uniform=uniform, instruction=instruction)


def _byte_conversions() -> dict[str, Row]:
    rows = {}
    for name in ("fp8", "bf8"):
        rows[f"cvt.f32.{name}"] = Row("whole", partial(A.from_bytes, name, 1))
        rows[f"cvt.pk.f32.{name}"] = Row("whole", partial(A.from_bytes, name, 2))
        rows[f"cvt.pk.{name}.f32"] = _floats(partial(A.into_word, "pair", name))
        rows[f"cvt.sr.{name}.f32"] = _floats(partial(A.into_word, "stochastic", name))
    return rows


def _float_dot(op: str) -> Row:
    return Row("whole", partial(A.float_dot, op), takes_bfloat=True)


REDUCTIONS = (
    *("add", "sub", "and", "or", "xor", "min", "max", "umin", "umax"),
    *("fadd", "fsub", "fmin", "fmax"),
)

TRANSPOSED = {4: 64, 6: 96, 8: 64, 16: 64}  # the bits that a lane reads, by those of an element

_TO_NEAREST = T.const(1, 32)
_PACING = ("sleep", "nop", "setprio", "incperflevel", "decperflevel")
_COUNTERS = ("", ".load", ".store", ".ds", ".km", ".exp", ".sample", ".bvh")
_AXES = list(enumerate("xyz"))
_EXTREMES = {op: partial(T.binary, op) for op in ("smin", "smax", "umin", "umax")}

_ON_INTEGERS = {
    **{name: _bits(meaning, poisons=True) for name, meaning in _EXTREMES.items()},
    "abs": _bits(lambda a, _: T.binary("smax", a, T.neg(a)), poisons=True),
    "ctpop": _bits(partial(T.unary, "popcount"), poisons=True),
    "bitreverse": _bits(partial(T.unary, "bitreverse"), poisons=True),
    "bswap": _bits(lambda a: T.concat(*reversed(bytes_of(a))), poisons=True),
    "ctlz": _bits(partial(G.count_zeros, "clz"), poisons=True),
    "cttz": _bits(partial(G.count_zeros, "ctz"), poisons=True),
    "uadd.sat": _bits(lambda a, b: T.add(T.binary("umin", a, T.not_(b)), b), poisons=True),
    "usub.sat": _bits(lambda a, b: T.sub(T.binary("umax", a, b), b), poisons=True),
    "sadd.sat": _bits(partial(G.signed_saturating, "add"), poisons=True),
    "ssub.sat": _bits(partial(G.signed_saturating, "sub"), poisons=True),
    "ushl.sat": _bits(partial(G.saturating_shift, "lshr"), poisons=True),
    "sshl.sat": _bits(partial(G.saturating_shift, "ashr"), poisons=True),
    **{
        f"{s}{op}.with.overflow": _bits(INTEGER[op], partial(overflows, op, s == "s"), poisons=True)
        for s in "su"
        for op in ("add", "sub", "mul")
    },
    "fshl": _bits(partial(G.funnel, True)),
    "fshr": _bits(partial(G.funnel, False)),
    "ptrmask": _bits(T.and_),
    "ucmp": _each(partial(G.three_way, "ult")),
    "scmp": _each(partial(G.three_way, "slt")),
    **_rows(
        "expect expect.with.probability annotation ptr.annotation ssa.copy arithmetic.fence"
        " launder.invariant.group strip.invariant.group",
        _moving(lambda a, *_: a),
    ),
    "is.constant": _bits(lambda _: T.FALSE),
    "objectsize": _each(lambda f, w, pointer, minimum, *_: T.sext(T.not_(minimum), w)),
    "vector.reverse": Row("whole", lambda floats, value: value[::-1], takes_bfloat=True),
    **{
        f"vector.reduce.{op}": _reduction(_bits((INTEGER | _EXTREMES)[op]))
        for op in ("add", "mul", "and", "or", "xor", *_EXTREMES)
    },
}

_ON_FLOATS = {
    "fabs": _moving(T.fabs),
    "copysign": _moving(G.copysign),
    **_rows("is.fpclass amdgcn.class", _bits(partial(T.floating, "fclass"))),
    **{name: _same(name, relaxes=True) for name in ("fma", "fmuladd")},
    **{name: _same(f"f{name}") for name in ("floor", "ceil", "trunc", "canonicalize", "pow")},
    **{name: _same(f"f{name}") for name in ("sin", "cos", "exp", "exp2", "exp10")},
    **{name: _same(f"f{name}") for name in ("log", "log2", "log10")},
    **_rows("rint nearbyint roundeven", _same("frint")),
    **_rows("minnum minimumnum", _floats(partial(G.ignoring_nan, "fmin"), relaxes=True)),
    **_rows("maxnum maximumnum", _floats(partial(G.ignoring_nan, "fmax"), relaxes=True)),
    "minimum": _floats(partial(G.keeping_nan, "fmin")),
    "maximum": _floats(partial(G.keeping_nan, "fmax")),
    "sqrt": _floats(Floats.root, relaxes=True),
    "round": _floats(G.round_away),
    "powi": _floats(G.integer_power),
    **_rows("ldexp amdgcn.ldexp", _floats(G.ldexp)),
    "frexp": _each(_operation("frexp_mant"), G.exponent_of),
    "modf": _each(lambda f, w, a: G.fraction(f, a), _operation("ftrunc")),
    "sincos": _each(_operation("fsin"), _operation("fcos")),
    "convert.to.fp16": _each(lambda f, w, a: f.convert(a, 16)),
    "convert.from.fp16": _each(lambda f, w, a: f.convert(a, w)),
    **{f"{op}.sat": _each(partial(G.saturating_conversion, op)) for op in ("fptosi", "fptoui")},
    **_rows("lround llround", _each(lambda f, w, a: f.to_integer("fptosi", G.round_away(f, a), w))),
    **_rows("lrint llrint", _each(lambda f, w, a: f.to_integer("fptosi", f.apply("frint", a), w))),
    "get.rounding": Row("whole", lambda floats: (_TO_NEAREST,)),
    **{f"vector.reduce.{op}": _reduction(_same(op)) for op in ("fadd", "fmul", "fmin", "fmax")},
    "vector.reduce.fminimum": _reduction(_floats(partial(G.keeping_nan, "fmin"))),
    "vector.reduce.fmaximum": _reduction(_floats(partial(G.keeping_nan, "fmax"))),
    "r600.recipsqrt.ieee": _same("rsq"),
}

# The operation of an `Atomic`, by the word in a buffer intrinsic's name.
BUFFER_ATOMICS = {
    **{word: word for word in ("add", "sub", "and", "or", "xor", "umin", "umax")},
    **{word: word for word in ("fadd", "fmin", "fmax")},
    **{"swap": "xchg", "cmpswap": "cmpxchg", "smin": "min", "smax": "max"},
    **{"inc": "uinc_wrap", "dec": "udec_wrap"},
}
_ON_BUFFERS = {
    "load": "buffer-load",
    "store": "buffer-store",
    "load.lds": "load-to-lds",
    "async.load.lds": "async-load",  # as `specs.llvm.spelling` has `load.async.lds`
    **{f"atomic.{word}": f"buffer-{operation}" for word, operation in BUFFER_ATOMICS.items()},
}

# The name of each starts with `amdgcn.`.
_OF_THE_CHIP = {
    **{op: _same(op, relaxes=True) for op in ("rcp", "rsq", "sqrt")},
    **{op: _same(op) for op in ("exp2", "sin", "cos", "fract")},
    **{op.replace("_", "."): _same(op) for op in ("frexp_mant", "div_fixup", "div_fmas")},
    "log": _same("log2"),
    "fdiv.fast": _same("fdiv_2.5ulp"),
    "frexp.exp": _each(G.exponent_of),
    "div.scale": _each(_division_scale("div_scale"), _division_scale("div_scale_flag")),
    "trig.preop": _bits(partial(T.floating, "trig_preop")),
    "fmed3": _floats(A.median),
    "fmul.legacy": _floats(A.legacy_multiply),
    "rsq.clamp": _floats(A.clamped_rsq),
    "ubfe": _bits(partial(A.bit_field, "lshr")),
    "sbfe": _bits(partial(A.bit_field, "ashr")),
    "mul.u24": _each(lambda f, w, a, b: A.multiply24(False, a, b, w)),
    "mul.i24": _each(lambda f, w, a, b: A.multiply24(True, a, b, w)),
    "mulhi.u24": _bits(lambda a, b: T.extract(A.multiply24(False, a, b, 64), 32, 32)),
    "mulhi.i24": _bits(lambda a, b: T.extract(A.multiply24(True, a, b, 64), 32, 32)),
    "alignbyte": _bits(A.align_bytes),
    "perm": _bits(A.permute),
    "sffbh": _bits(A.first_unlike_sign),
    "sad.u8": _bits(partial(A.sum_of_differences, 8)),
    "sad.u16": _bits(partial(A.sum_of_differences, 16)),
    "sad.hi.u8": _bits(A.high_differences),
    "msad.u8": _bits(A.masked_differences),
    "lerp": _bits(A.average_bytes),
    "mbcnt.lo": _bits(partial(A.count_below_lane, 0)),
    "mbcnt.hi": _bits(partial(A.count_below_lane, 32)),
    "is.shared": _bits(lambda a: T.eq(T.extract(a, 32, 32), inputs.LOCAL_APERTURE)),
    "is.private": _bits(lambda a: T.eq(T.extract(a, 32, 32), inputs.PRIVATE_APERTURE)),
    **{
        f"{sign}dot{count}": Row("whole", partial(A.dot, 32 // count, (sign == "s",) * 3))
        for sign in "su"
        for count in (2, 4, 8)
    },
    **{f"sudot{count}": Row("whole", partial(A.mixed_dot, 32 // count)) for count in (4, 8)},
    "fdot2": _float_dot("dot2_f32_f16"),
    "fdot2.f32.bf16": _float_dot("dot2_f32_bf16"),
    **{f"fdot2.{kind}.{kind}": _float_dot(f"dot2_{kind}_{kind}") for kind in ("f16", "bf16")},
    "fdot2c.f32.bf16": _float_dot("dot2_f32_bf16"),
    **_byte_conversions(),
    **{
        name.replace("_", "."): Row("whole", partial(convert, each), takes_bfloat=True)
        for name, each in CONVERSIONS.items()
    },
    "bitop3": _bits(lambda a, b, c, table: A.by_truth_table(table.value, a, b, c)),
    **{f"ashr.pk.{kind}8.i32": _bits(partial(A.shifted_bytes, kind == "i")) for kind in "iu"},
    "prng.b32": _bits(A.next_random),
    "cvt.pk.i16": Row("whole", partial(A.saturated_halves, True)),
    "cvt.pk.u16": Row("whole", partial(A.saturated_halves, False)),
    "cvt.pkrtz": Row("whole", A.halves_toward_zero),
    # Memory.
    "make.buffer.rsrc": Row("special", "resource"),
    **{
        f"{family}.buffer.{word}": Row("special", reader)
        for family in ("raw", "raw.ptr", "struct", "struct.ptr")
        for word, reader in _ON_BUFFERS.items()
    },
    **_rows("global.load.lds load.to.lds", Row("special", "load-to-lds")),
    **_rows("global.load.async.lds load.async.to.lds", Row("special", "async-load")),
    "asyncmark": Row("hint"),
    "wait.asyncmark": Row("special", "async-wait"),
    **{
        f"ds.read.tr{n}.b{size}": _lanes(f"transpose-{n}", f"ds_read_b{size}_tr_b{n}")
        for n, size in TRANSPOSED.items()
    },
    # The launch.
    **{f"workitem.id.{letter}": Row("input", inputs.ITEM_ID[n]) for n, letter in _AXES},
    **{f"workgroup.id.{letter}": Row("input", inputs.GROUP_ID[n]) for n, letter in _AXES},
    "kernarg.segment.ptr": Row("input", inputs.KERNARG_POINTER, segment="kernarg"),
    "implicitarg.ptr": Row("input", segment="kernarg"),
    "dispatch.ptr": Row("input", inputs.DISPATCH_POINTER, segment="dispatch"),
    "queue.ptr": Row("input", inputs.QUEUE_POINTER),
    "dispatch.id": Row("input", inputs.DISPATCH_ID),
    # Across lanes.
    "readfirstlane": _lanes("read-first", uniform=True),
    "readlane": _lanes("read-lane", uniform=True),
    "writelane": _lanes("write-lane"),
    "ballot": _lanes("ballot", uniform=True),
    "inverse.ballot": _lanes("inverse-ballot"),
    "icmp": _lanes("compare-integers"),
    "fcmp": _lanes("compare-floats"),
    **_rows("mfma smfmac wmma swmmac", Row("special", "matrix")),
    **_rows(
        "mfma.scale.f32.16x16x128.f8f6f4 mfma.scale.f32.32x32x64.f8f6f4",
        Row("special", "scaled-matrix"),
    ),
    "ds.bpermute": _lanes("pull", "ds_bpermute_b32"),
    "ds.permute": _lanes("push", "ds_permute_b32"),
    "ds.swizzle": _lanes("swizzle", "ds_swizzle_b32"),
    **_rows("mov.dpp update.dpp", _lanes("dpp")),
    "mov.dpp8": _lanes("dpp8"),
    "permlane16": _lanes("permute-row", "v_permlane16_b32"),
    "permlanex16": _lanes("permute-rows", "v_permlanex16_b32"),
    "permlane64": _lanes("swap-halves"),
    **{f"permlane{n}.swap": _lanes(f"swap-{n}", f"v_permlane{n}_swap_b32") for n in (16, 32)},
    "wave.shuffle": _lanes("shuffle", "ds_bpermute_b32"),
    **{f"wave.reduce.{each}": _lanes(f"reduce-{each}") for each in REDUCTIONS},
    "set.inactive": _lanes("set-inactive"),
    **_rows("strict.wwm wwm", _lanes("leave-whole-wave")),
    "wavefrontsize": Row("input", inputs.WAVE_SIZE),
    "wave.id": Row("input", inputs.WAVE_ID),
    # The wave as a whole.
    "s.barrier": Row("special", "barrier"),
    "s.barrier.signal": Row("special", "signal"),
    "s.barrier.wait": Row("special", "signalled-barrier"),
    "wave.barrier": _lanes("meet"),
    "s.setreg": Row("special", "set-register"),
    **{f"s.wait{counter}cnt": Row("special", "wait") for counter in _COUNTERS},
    **{f"s.{op}": _statement("pace", f"s_{op}") for op in _PACING},
    **{f"s.{op}": _statement("message", f"s_{op}") for op in ("sendmsg", "sendmsghalt")},
    "s.sendmsg.rtn": _statement("ask", uniform=True),
    "s.getreg": _statement("get-register", uniform=True),
    **_rows("sched.barrier sched.group.barrier iglp.opt s.prefetch.data", Row("hint")),
    # Instructions that take the arguments as they are. Their meaning is not modelled.
    **{f"s.{op}": _statement("opaque", f"s_{op}", True) for op in ("memtime", "memrealtime")},
    **{
        f"cube{part}": _statement("opaque", f"v_cube{part}_f32")
        for part in ("id", "ma", "sc", "tc")
    },
    "cvt.pk.u8": _statement("opaque", "v_cvt_pk_u8_f32"),
    **{f"{op}.pk.u16.u8": _statement("opaque", f"v_{op}_pk_u16_u8") for op in ("qsad", "mqsad")},
}

_OF_R600 = {
    **{f"read.tidig.{letter}": Row("input", inputs.ITEM_ID[n]) for n, letter in _AXES},
    **{f"read.tgid.{letter}": Row("input", inputs.GROUP_ID[n]) for n, letter in _AXES},
    **{
        f"read.{name}.{letter}": Row("input", inputs.segment_word("kernarg", 12 * row + 4 * n))
        for row, name in enumerate(("ngroups", "global.size", "local.size"))
        for n, letter in _AXES
    },
    "implicitarg.ptr": Row("input", segment="kernarg"),
    "group.barrier": Row("special", "fenced-barrier"),
    "recipsqrt.clamped": _statement("clamped-root"),
}

INTRINSICS: dict[str, Row] = {
    **_ON_INTEGERS,
    **_ON_FLOATS,
    **{f"amdgcn.{name}": row for name, row in _OF_THE_CHIP.items()},
    **{f"r600.{name}": row for name, row in _OF_R600.items()},
    **_rows("memcpy memcpy.inline", Row("special", "copy")),
    **_rows("memset memset.inline", Row("special", "fill")),
    "memmove": Row("special", "move"),
    **_rows("lifetime.start lifetime.end", Row("special", "lifetime")),
    "assume": Row("special", "assume"),
    "read_register": _lanes("read-register"),
    "asm": _statement("assembly"),
    **_rows("trap ubsantrap", _statement("trap")),
    "debugtrap": _statement("debug-trap"),
    "readcyclecounter": _statement("cycles", uniform=True),
    "readsteadycounter": _statement("real-time", uniform=True),
    **_rows(
        "experimental.noalias.scope.decl invariant.start invariant.end donothing sideeffect"
        " prefetch var.annotation fake.use pseudoprobe stacksave stackrestore dbg",
        Row("hint"),
    ),
}


def only_paces(name: str) -> bool:
    """Whether a statement of this name changes nothing but the speed of a wave."""
    return name.removeprefix("amdgcn.s.") in _PACING
