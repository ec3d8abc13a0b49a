"""A shader's signature: the register words in which its arguments come and its result goes."""

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.ir import inputs
from waveproof.specs.ir.arithmetic import Value
from waveproof.specs.ir.builder import Builder
from waveproof.specs.ir.program import Intrinsic, Kernel, Shader, ShaderInput, operands
from waveproof.specs.ir.shader_effects import RETURN
from waveproof.specs.llvm.datatypes import Type
from waveproof.specs.llvm.lower.frame import Frame
from waveproof.specs.llvm.lower.passing import words
from waveproof.specs.llvm.lower.shader.effects import QUAD_PARAMETER
from waveproof.specs.llvm.outline import Function, Outline, Parameter
from waveproof.specs.llvm.syntax import Operand, unquote
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder

_MOST_REGISTERS = {"s": 44, "v": 136}  # that the calling convention hands out
_IN_MEMORY = ("byref", "byval", "sret")
_WIDEST_WAVE = 64


def _check_counts(counts: dict[str, int], what: str) -> None:
    for file, most in _MOST_REGISTERS.items():
        if counts[file] > most:
            raise Unsupported(f"{what} {counts[file]} {file.upper()}GPRs, and the limit is {most}")


def _check_type(type: Type) -> None:
    if words.is_split_otherwise(type):
        raise Unsupported(
            "a shader cannot pass a fat pointer, or a vector of odd and wide elements"
        )


class Signature:
    """Call `arguments` before the body is read, `note_return` at each `ret`, and then `join`."""

    def __init__(self, function: Function, frame: Frame) -> None:
        if frame.outline.is_r600:
            raise Unsupported("shaders are not supported on R600")
        self._frame, self._prefix = frame, function.prefix.split()
        self._shader = frame.kernel.shader = Shader(function.convention.removeprefix("amdgpu_"))
        self._returns: dict[int, list[Term]] = {}
        if (
            self._shader.stage != "cs"
            and "amdgpu-flat-work-group-size" not in frame.kernel.attributes
        ):
            frame.kernel.max_group_size = _WIDEST_WAVE

    def arguments(self, parameters: list[Parameter]) -> None:
        counts = {"s": 0, "v": 0}
        for position, (name, type, attributes) in enumerate(parameters):
            if any(word in attributes for word in _IN_MEMORY):
                raise Unsupported("a shader cannot take an argument in memory")
            _check_type(type)
            file, scalars = "s" if "inreg" in attributes else "v", list[Term]()
            for leaf in words.leaves(type):
                size = words.word_count(leaf)
                roots = tuple(inputs.shader_word(file, counts[file] + n) for n in range(size))
                counts[file] += size
                _check_counts(counts, "the arguments need at least")
                scalars += words.from_words(leaf, roots)
                if file == "v":
                    self._shader.vector_inputs.append(ShaderInput(position, roots))
            self._frame.values[name] = tuple(scalars)
        self._shader.scalar_words = counts["s"]

    def note_return(self, returned: Operand | None) -> None:
        if returned is None:
            return
        _check_type(returned.type)
        files, sent = self._result_words(returned.type, self._frame.value(returned))
        _check_counts({file: files.count(file) for file in "sv"}, "the result needs")
        self._shader.results = tuple(zip(files, (word.width for word in sent), strict=True))
        if sent:
            self._returns[self._frame.builder.current] = sent

    def _result_words(self, type: Type, value: Value) -> tuple[list[str], list[Term]]:
        """Floats of up to 32 bits go to VGPRs, and everything else to SGPRs."""
        files, sent = list[str](), list[Term]()
        for leaf, word in words.to_words(type, value):
            if leaf.scalar.width == 1:
                raise Unsupported("a shader cannot return an i1")
            is_vector = leaf.scalar.kind in ("float", "bfloat") and leaf.scalar.width <= 32
            files.append("v" if is_vector else "s")
            sent.append(word)
        if "zeroext" in self._prefix or "signext" in self._prefix:
            sent = [T.resize(word, 32, "signext" in self._prefix) for word in sent]
        return files, sent

    def join(self) -> None:
        """Lead every way out to one return, since the code that follows is run by all lanes."""
        builder = self._frame.builder
        if self._returns:
            _leave_undefined(builder, self._returns)
            sent = words.join_returns(builder, self._returns)
            builder.emit(Intrinsic(number=0, name=RETURN, args=tuple(sent)))


def _leave_undefined(builder: Builder, returns: dict[int, list[Term]]) -> None:
    """After `unreachable` anything may happen, and a return of zeros will do."""
    zeros = [T.const(0, word.width) for word in next(iter(returns.values()))]
    for number, block in enumerate(builder.blocks):
        if block.unreachable:
            builder.current = number
            builder.require(T.FALSE, "`unreachable` was reached")
            block.unreachable, returns[number] = False, zeros


def note_uses(kernel: Kernel) -> None:
    """Mark the inputs that the tidied kernel reads. A parameter counts as a whole."""
    assert kernel.shader is not None
    terms: list[Term] = []
    for block in kernel.blocks:
        terms += (value for phi in block.phis for value in phi.incoming.values())
        terms += (term for statement in block.statements for term in operands(statement))
        terms += [block.condition] if block.condition else []
    live = set(postorder(terms))
    if QUAD_PARAMETER in live:
        raise Unsupported(
            "the result of llvm.amdgcn.lds.param.load may only go straight to"
            " llvm.amdgcn.interp.inreg.p10 and .p2"
        )
    every = kernel.shader.vector_inputs
    used = {each.parameter for each in every if not live.isdisjoint(each.roots)}
    for each in every:
        each.used = each.parameter in used


def pal_metadata(outline: Outline) -> bytes | list[tuple[int, int]] | None:
    """The MessagePack text of the module, or else its legacy pairs."""
    for name in outline.node("!amdgpu.pal.metadata.msgpack")[:1]:
        text = outline.definitions.get(name, "")
        if not text.startswith('!{!"'):
            raise Error("!amdgpu.pal.metadata.msgpack must be one tuple that holds one string")
        return unquote(text[2 : text.index('"', 4) + 1])
    for name in outline.node("!amdgpu.pal.metadata")[:1]:
        items = outline.node(name)
        pairs = zip(items[::2], items[1::2], strict=False)  # an odd last one is dropped
        try:
            return [(int(key) % (1 << 32), int(value) % (1 << 32)) for key, value in pairs]
        except ValueError:
            raise Error("!amdgpu.pal.metadata must be one tuple of integers") from None
    return None
