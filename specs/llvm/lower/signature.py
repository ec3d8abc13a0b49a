"""A kernel's arguments, float modes and launch bounds."""

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import inputs
from waveproof.specs.ir.arithmetic import Value
from waveproof.specs.ir.program import Argument, Kernel, Space
from waveproof.specs.llvm.datatypes import Type, align_to
from waveproof.specs.llvm.lower.values import unpack
from waveproof.specs.llvm.outline import Function, Outline, Parameter, Remarks
from waveproof.specs.llvm.syntax import plain_name, stated_align
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

# On R600 the group counts, global size and local size come before the arguments.
_R600_GRID_BYTES = 36
_FLUSHING = ("preserve-sign", "positive-zero")
_IN_MEMORY = ("byref", "byval")


def _flushes(mode: str) -> bool:
    """Flushing results is only allowed, but flushing operands is required."""
    result, _, operand = mode.partition(",")
    if (operand or result) not in _FLUSHING:
        return False
    if {result, operand or result} != {"preserve-sign"}:
        raise Unsupported(f"the denormal mode {mode} is not supported")
    return True


def _is_in_memory(parameter: Parameter) -> bool:
    return any(word in parameter.attributes for word in _IN_MEMORY)


def _argument(outline: Outline, parameter: Parameter, name: str) -> Argument:
    type, attributes = parameter.type, parameter.attributes
    if _is_in_memory(parameter):
        type = outline.parser.type_of(" ".join(attributes.get("byref") or attributes["byval"]))
        return Argument(name, 0, type.size, stated_align(attributes, type.align))
    argument = Argument(name, 0, type.size, type.align)
    if type.kind == "pointer" and type.width <= 64:  # a buffer resource is passed as a value
        argument.space = space_of(type.space)
        argument.pointee_align = stated_align(attributes)
        argument.noalias = "noalias" in attributes
        argument.readonly = "readonly" in attributes or "readnone" in attributes
        argument.writeonly = "writeonly" in attributes or "readnone" in attributes
    return argument


def _scalar_name(type: Type) -> str:
    if type.kind == "float":
        return {16: "half", 32: "float", 64: "double"}[type.width]
    return {"int": f"i{type.width}", "bfloat": "bfloat"}.get(type.kind, "")


def space_of(number: int) -> Space:
    # R600 reads its parameters through address spaces 6 and 7, and has no use for 2.
    # A buffer resource, in 8, is only for intrinsics.
    if number == 2 or number >= 8:
        raise Unsupported(f"address space {number} is not supported")
    return Space.CONSTANT if number in (6, 7) else Space(number)


def describe(
    outline: Outline,
    function: Function,
    parameters: list[Parameter],
    attributes: dict[str, str],
    metadata: dict[str, list[str]],
) -> Kernel:
    """A kernel with everything but its blocks and objects."""
    kernel = Kernel(function.name, [], attributes=attributes)
    kernel.pointer_bits = outline.parser.pointer(1).width
    kernel.unknown, kernel.opaque = outline.survey.kernels.get(function.name, Remarks())
    formats = map(outline.node, outline.node("!llvm.printf.fmts"))
    kernel.printf_formats = tuple(items[0] for items in formats if items)
    first = _R600_GRID_BYTES if outline.is_r600 else 0
    type_names = dict(enumerate(metadata.get("kernel_arg_type", ())))
    labels = dict(enumerate(metadata.get("kernel_arg_name", ())))
    qualifiers = dict(enumerate(metadata.get("kernel_arg_type_qual", ())))
    for position, parameter in enumerate(parameters):
        argument = _argument(outline, parameter, f"arg{position}")
        start = align_to(kernel.explicit_size, argument.align)
        argument.offset, argument.type_name = first + start, type_names.get(position, "")
        argument.label = labels.get(position) or plain_name(parameter.name)
        argument.type_name = argument.type_name or _scalar_name(parameter.type)
        argument.is_const = "const" in qualifiers.get(position, "").split()
        if "inreg" in parameter.attributes and kernel.preloaded_size == kernel.explicit_size:
            kernel.preloaded_size = start + argument.size
        kernel.explicit_size = start + argument.size
        kernel.arguments.append(argument)
    kernel.hidden_offset = first + align_to(kernel.explicit_size, 4 if outline.is_r600 else 8)
    kernel.code_object_version = _code_object_version(outline, attributes)

    _set_float_modes(kernel, outline, function)
    _set_group_sizes(kernel, metadata.get("reqd_work_group_size"))
    return kernel


def _set_float_modes(kernel: Kernel, outline: Outline, function: Function) -> None:
    attributes = kernel.attributes
    mode = attributes.get("denormal-fp-math", "ieee")
    mode_f32 = attributes.get("denormal-fp-math-f32", mode)
    kernel.flush_f16_f64 = _flushes(mode)
    kernel.flush_f32 = outline.is_r600 or _flushes(mode_f32)
    if any(not _flushes(each) and set(each.split(",")) != {"ieee"} for each in (mode, mode_f32)):
        kernel.opaque += ("a denormal mode that permits flushing",)
    is_compute = function.is_kernel or function.is_callable
    kernel.ieee_mode = attributes.get("amdgpu-ieee", str(is_compute).lower()) == "true"
    kernel.dx10_clamp = attributes.get("amdgpu-dx10-clamp", "true") == "true"


def _set_group_sizes(kernel: Kernel, required: list[str] | None) -> None:
    try:
        if bounds := kernel.attributes.get("amdgpu-flat-work-group-size"):
            kernel.min_group_size, kernel.max_group_size = map(int, bounds.split(","))
        if required is not None:
            x, y, z = map(int, required)
            kernel.required_group_size = x, y, z
            kernel.min_group_size = kernel.max_group_size = x * y * z
    except ValueError:
        raise Unsupported("the work-group size is malformed") from None
    if not 1 <= kernel.max_group_size <= 1024:
        raise Unsupported(f"a work-group has 1 to 1024 work-items, not {kernel.max_group_size}")
    kernel.min_group_size = max(min(kernel.min_group_size, kernel.max_group_size), 1)


def _code_object_version(outline: Outline, attributes: dict[str, str]) -> int:
    """0 if it is malformed. clang 14 states none, and means version 4, with its 56 hidden bytes."""
    stated = outline.module_flag("amdhsa_code_object_version")
    asked = outline.code_object_version
    if asked is not None and stated not in (None, f"{asked}00"):
        raise Unsupported(f"the IR is for code object version {str(stated)[:1]}, not {asked}")
    if asked is not None:
        return asked
    if stated is None:
        return 4 if attributes.get("amdgpu-implicitarg-num-bytes") == "56" else 6
    return int(stated) // 100 if stated.isdigit() else 0


def kernarg_address(offset: int, width: int) -> Term:
    return T.add(T.resize(inputs.KERNARG_POINTER, width), offset)


def parameter_value(parameter: Parameter, argument: Argument) -> tuple[Value, str]:
    """What a parameter holds, and the base of accesses through it."""
    type = parameter.type
    if _is_in_memory(parameter):
        if space_of(type.space) != Space.CONSTANT:
            raise Unsupported("an argument in memory must be byref, in the constant address space")
        return (kernarg_address(argument.offset, type.width),), "kernarg"
    if not type.scalars:
        return (), ""
    bits = inputs.segment_bytes("kernarg", argument.offset, type.store_size)
    return unpack(bits, type), argument.name
