"""The amdpal shader ABI: where arguments and results are, and how scratch memory is found."""

from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.ir import inputs
from waveproof.specs.ir import shader_effects as E
from waveproof.specs.ir.program import Intrinsic, Kernel, Shader
from waveproof.specs.objects.model import Descriptor
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Holds, Location

# The driver's table of global information holds the scratch memory's resource. These are its first
# two words, of which the low 48 bits are an address.
SCRATCH_ENTRY = T.var("scratch.entry", 64)
ADDRESS_HIGH_MASK = 0xFFFF

# The VGPRs of each input that SPI_PS_INPUT_ADDR can ask for.
PIXEL_INPUT_SIZES = (2, 2, 2, 3, 2, 2, 2, *[1] * 9)
_PERSPECTIVE, _BARYCENTRIC, _POSITION_W = 0xF, 0x7F, 1 << 11

# These run as the second half of a merged wave, whose first eight SGPRs belong to the system.
_MERGED = ("hs", "gs")
_MERGED_WAVE_OFFSET, _MERGED_TABLE = 5, 8
_GS_DONE = 3


def _number(kernel: Kernel, attribute: str) -> int | None:
    text = kernel.attributes.get(attribute)
    try:
        return None if text is None else int(text, 0) % (1 << 32)
    except ValueError:
        raise Unsupported(f"in @{kernel.name}: {attribute} must be a number") from None


def describe_shader(kernel: Kernel, target: Target, *, uses_scratch: bool) -> Descriptor:
    """What the shader asks of its launch, in a kernel descriptor's words.

    The caller sets the sizes and raises the counts, which start at zero.
    """
    descriptor = hsa.describe_kernel(kernel, target, (), uses_scratch=uses_scratch)
    descriptor |= {"next_free_vgpr": 0, "next_free_sgpr": 0}
    if shader_of(kernel).stage == "ps":
        descriptor["ps_input_ena"], descriptor["ps_input_addr"] = pixel_inputs(kernel)
    return descriptor


def shader_of(kernel: Kernel) -> Shader:
    assert kernel.shader is not None
    return kernel.shader


def would_hang(pixel_inputs: int) -> bool:
    """The chip needs some barycentric input, and a perspective one for the position's w."""
    lacks_perspective = pixel_inputs & _POSITION_W and not pixel_inputs & _PERSPECTIVE
    return bool(lacks_perspective) or not pixel_inputs & _BARYCENTRIC


def used_pixel_inputs(shader: Shader) -> int:
    first = shader.vector_inputs[: len(PIXEL_INPUT_SIZES)]
    return sum(each.used << number for number, each in enumerate(first))


def _declared_pixel_inputs(kernel: Kernel) -> int:
    return used_pixel_inputs(shader_of(kernel)) | (_number(kernel, "InitialPSInputAddr") or 0)


def pixel_inputs(kernel: Kernel) -> tuple[int, int]:
    """The inputs that the chip is to compute, and those that are to have registers."""
    enabled, placed = used_pixel_inputs(shader_of(kernel)), _declared_pixel_inputs(kernel)
    if would_hang(placed):
        enabled, placed = enabled | 1, placed | 1
    if would_hang(enabled):
        enabled |= placed & -placed
    return enabled, placed


def vector_registers(kernel: Kernel, placed: int) -> tuple[dict[Term, int], int]:
    """The VGPR of each word that has one, and how many the launch fills.

    A pixel shader's first inputs have registers only if they are `placed`, by SPI_PS_INPUT_ADDR.
    """
    shader, registers, count = shader_of(kernel), dict[Term, int](), 0
    optional = len(PIXEL_INPUT_SIZES) if shader.stage == "ps" else 0
    declared = _declared_pixel_inputs(kernel) if optional else 0
    for number in range(max(optional, len(shader.vector_inputs))):
        if number < optional and not placed >> number & 1:
            continue
        if number < len(shader.vector_inputs) and (number >= optional or declared >> number & 1):
            roots = shader.vector_inputs[number].roots
            registers.update(zip(roots, range(count, count + len(roots)), strict=True))
            count += len(roots)
        else:
            count += PIXEL_INPUT_SIZES[number]
    return registers, count


def has_unusual_inputs(shader: Shader) -> bool:
    """Whether a pixel shader's inputs are not the chip's, so that other code must set them."""
    sizes = zip(shader.vector_inputs, PIXEL_INPUT_SIZES, strict=False)
    differ = any(each.used and len(each.roots) != size for each, size in sizes)
    beyond = any(each.used for each in shader.vector_inputs[len(PIXEL_INPUT_SIZES) :])
    return shader.stage == "ps" and (differ or beyond)


def wave_offset_register(shader: Shader) -> int:
    """The SGPR with the offset of the wave's part of the scratch memory."""
    return _MERGED_WAVE_OFFSET if shader.stage in _MERGED else shader.scalar_words


def table_register(shader: Shader) -> int:
    """The SGPR with the low half of the address of the driver's table."""
    return _MERGED_TABLE if shader.stage in _MERGED else 0


def table_high_half(kernel: Kernel) -> int | None:
    """With none, it is that of the code's own address."""
    high = _number(kernel, "amdgpu-git-ptr-high")
    return None if high == 0xFFFFFFFF else high


def scratch_entry_offset(stage: str) -> int:
    return 16 if stage == "cs" else 0


def scratch_address(shader: Shader) -> Term:
    """What `flat_scratch` must hold, on a chip without architected scratch."""
    high = T.and_(T.extract(SCRATCH_ENTRY, 32, 32), ADDRESS_HIGH_MASK)
    offset = inputs.shader_word("s", wave_offset_register(shader))
    return T.add(T.concat(T.extract(SCRATCH_ENTRY, 0, 32), high), T.zext(offset, 64))


def scalar_count(shader: Shader, finds_scratch: bool) -> int:
    """How many SGPRs the launch fills."""
    system = (wave_offset_register(shader), table_register(shader)) if finds_scratch else ()
    return max(shader.scalar_words, *(number + 1 for number in system), 0)


def entry_registers(kernel: Kernel, placed: int, finds_scratch: bool) -> list[Holds]:
    count = scalar_count(shader_of(kernel), finds_scratch)
    holds = [Holds(Location("s", n), inputs.shader_word("s", n)) for n in range(count)]
    vectors, _ = vector_registers(kernel, placed)
    return holds + [Holds(Location("v", number), root) for root, number in vectors.items()]


def result_registers(shader: Shader) -> list[Location]:
    """Where the code that follows finds each word of the result."""
    counts, places = {"s": 0, "v": 0}, []
    for file, _ in shader.results:
        places.append(Location(file, counts[file]))
        counts[file] += 1
    return places


def export_flags(target: Target) -> int:
    """The flags that the chip has. Where there is no `vm`, exec is the valid mask anyway."""
    return E.DONE if target.has(Feature.ATTRIBUTE_LOADS) else E.DONE | E.COMPRESSED | E.VALID_MASK


def cache_bits(target: Target) -> int:
    return E.GLC | E.SLC | E.DLC * ("dlc" in target.chip.isa.encoding.formats["mubuf"].modifiers)


def awaited_before(effect: Intrinsic, target: Target) -> frozenset[str]:
    """The counters that must be zero before an effect lets others go ahead."""
    if effect.name == E.RETURN:
        return frozenset({"vmcnt", "lgkmcnt", "expcnt"})
    stores = frozenset({target.chip.isa.counters.vector_store})
    if effect.name == E.MESSAGE and effect.args[0].value & 15 == _GS_DONE:
        return stores
    if effect.name == E.EXPORT and target.has(Feature.EARLY_RASTERIZATION):
        place, _, flags = (arg.value for arg in effect.args[:3])
        if place in E.POSITION_TARGETS and flags & E.DONE:
            return stores
    return frozenset()
