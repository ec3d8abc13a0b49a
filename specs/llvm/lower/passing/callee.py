"""A plain function's signature: the words in which its arguments come and its result goes."""

import re
from collections.abc import Container
from functools import reduce

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import inputs
from waveproof.specs.ir.builder import Builder
from waveproof.specs.ir.program import Argument, Atomic, Callee, Space
from waveproof.specs.ir.shader_effects import RETURN
from waveproof.specs.llvm.datatypes import Type, align_to
from waveproof.specs.llvm.lower.frame import Frame
from waveproof.specs.llvm.lower.memory import Place
from waveproof.specs.llvm.lower.passing import words
from waveproof.specs.llvm.lower.values import pack
from waveproof.specs.llvm.outline import Function, Parameter
from waveproof.specs.llvm.syntax import Attributes, Operand, stated_align
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_CONVENTION = re.compile(r"\b(\w*cc\d*|amdgpu_\w+)\b")
ORDINARY, _GRAPHICS = ("ccc", "fastcc"), "amdgpu_gfx"
# The VGPRs for arguments and for the result. In an ordinary function v31 has the work-item's ids.
VGPRS = {False: (31, 32), True: (32, 136)}
_PASSED_OTHERWISE = ("nest", "swiftself", "swiftasync", "swifterror", "alignstack")
_KERNEL_ONLY = "@llvm.amdgcn.kernarg.segment.ptr"


def convention_of(text: str) -> str:
    return next(iter(_CONVENTION.findall(text)), "ccc")


def note_passed(frame: Frame, type: Type) -> None:
    assert frame.kernel.callee is not None
    if words.is_split_otherwise(type):
        frame.kernel.callee.obstacle = "a fat pointer, or a vector of odd and wide elements"


def sent(
    frame: Frame, operand: Operand, attributes: Container[str]
) -> tuple[list[Term], list[Term]]:
    """The words of a value, and for each a bit for each byte that may be anything."""
    type, value = operand.type, frame.value(operand)
    note_passed(frame, type)
    found = [word for _, word in words.to_words(type, value)]
    is_extended = "zeroext" in attributes or "signext" in attributes
    if is_extended:
        found = [T.resize(word, 32, "signext" in attributes) for word in found]
    # The extension of `undef` is not just any word.
    lost = frame.poison(operand) if is_extended else frame.arbitrary(operand)
    pairs = zip(lost, value, strict=True)
    masks = tuple(T.sext(bit, scalar.width) for bit, scalar in pairs)
    return found, [_bytes_of(mask) for _, mask in words.to_words(type, masks)]


def exchange(
    builder: Builder, name: str, given: list[Term], arbitrary: list[Term], answered: int = 0
) -> Term:
    """Emit a statement that sends words and gets so many back. Zeros fill up the shorter side."""
    size = 4 * max(len(given), answered, 1)
    value = T.zext(T.concat(*(T.zext(word, 32) for word in given or [T.FALSE])), 8 * size)
    builder.emit(
        Atomic(
            number=0,
            operation=name,
            space=Space.LOCAL,
            address=T.const(0, 32),
            size=size,
            align=16,
            value=value,
            arbitrary=T.zext(T.concat(*arbitrary), size) if arbitrary else None,
            result=(answer := builder.root(8 * size)),
        )
    )
    return answer


class Signature:
    """Call `arguments` before the body is read, `note_return` at each `ret`, and then `join`."""

    def __init__(self, function: Function, frame: Frame) -> None:
        self._frame, self._prefix = frame, function.prefix.split()
        convention = convention_of(function.prefix)
        self._callee = frame.kernel.callee = Callee(is_graphics=convention == _GRAPHICS)
        self._most_arguments, self._most_results = VGPRS[self._callee.is_graphics]
        self._returns: dict[int, list[Term]] = {}
        self._poisons: list[Term] = []
        self._result_place: Place | None = None
        if convention not in (*ORDINARY, _GRAPHICS):
            self._callee.obstacle = f"the calling convention {convention}"
        if self._callee.is_graphics and "inreg" in self._prefix:
            self._callee.obstacle = "an inreg result"
        if any(each.word == _KERNEL_ONLY for each in frame.instructions):
            raise Unsupported(f"{_KERNEL_ONLY[1:]} has a meaning only in a kernel")

    def arguments(self, parameters: list[Parameter]) -> None:
        self._find_result_place()
        for name, type, attributes in parameters:
            for word in attributes.keys() & _PASSED_OTHERWISE:
                self._callee.obstacle = f"an argument that is {word}"
            if "byval" in attributes:
                self._take_copy(name, type, attributes)
                continue
            note_passed(self._frame, type)
            leaves = words.leaves(type)
            if self._callee.is_graphics and any(leaf.width == 1 for leaf in leaves):
                self._callee.obstacle = "an i1 argument, which amdgpu_gfx passes on the stack"
            values = (words.from_words(leaf, self._words(leaf, attributes)) for leaf in leaves)
            self._frame.values[name] = tuple(scalar for value in values for scalar in value)
            if type.kind == "pointer":
                # What `readonly` says holds only during this call, so it is left out.
                listed = self._frame.kernel.arguments  # each is named by its place in this list
                argument = Argument(f"arg{len(listed)}", 0, 0, 1, noalias="noalias" in attributes)
                listed.append(argument)
                self._frame.bases[name] = argument.name

    def _find_result_place(self) -> None:
        """A result that is too large for the VGPRs goes where a hidden first argument points."""
        returned = [o for i in self._frame.instructions if i.opcode == "ret" for o in i.operands]
        if not returned:
            if self._prefix[-1] != "void":
                self._callee.obstacle = "a result that is never returned"
        elif sum(map(words.word_count, words.leaves(returned[0].type))) > self._most_results:
            address = self._take("v", 32, False)
            self._result_place = Place(Space.PRIVATE, address, returned[0].type.align, "")

    def _words(self, leaf: Type, attributes: Attributes) -> tuple[Term, ...]:
        file = "s" if "inreg" in attributes else "v"
        widths = words.own_bits(leaf, () if self._callee.is_graphics else attributes)
        return tuple(self._take(file, width, "signext" in attributes) for width in widths)

    def _take(self, file: str, width: int, is_signed: bool) -> Term:
        """The next word, of which the caller has extended the low `width` bits."""
        callee = self._callee
        number = len(callee.scalars) if file == "s" else len(callee.vectors) + len(callee.stack)
        word = words.extended(inputs.shader_word(file, number), width, is_signed)
        if file == "s":
            callee.scalars.append(word)
        elif number < self._most_arguments:
            callee.vectors.append(word)
        else:
            callee.stack[callee.stack_size] = word
            callee.stack_size += 4
        return word

    def _take_copy(self, name: str, pointer: Type, attributes: Attributes) -> None:
        frame, callee = self._frame, self._callee
        if pointer.space != Space.PRIVATE:
            raise Unsupported("a byval argument must be in the private address space")
        if callee.is_graphics:
            callee.obstacle = "a byval argument"
        type = frame.outline.parser.type_of(" ".join(attributes["byval"]))
        align, size = stated_align(attributes, type.align), max(type.size, 1)
        found = frame.memory.new_object(Space.PRIVATE, size, align, 32)
        callee.copies[found.name] = align_to(callee.stack_size, align)
        callee.stack_size = callee.copies[found.name] + align_to(size, 4)
        frame.values[name], frame.bases[name] = (found.address,), found.name

    def note_return(self, returned: Operand | None) -> None:
        frame, self._returns[self._frame.builder.current] = self._frame, []
        if returned is None or not returned.type.scalars:
            return
        if self._result_place:
            bits = pack(frame.value(returned), returned.type)
            arbitrary = frame.arbitrary_bytes(returned)
            frame.memory.store(self._result_place, bits, None, arbitrary=arbitrary)
            return
        found, arbitrary_bytes = sent(frame, returned, self._prefix)
        self._callee.results = tuple(word.width for word in found)
        self._returns[frame.builder.current] = found
        self._poisons.append(T.concat(*arbitrary_bytes))

    def join(self) -> None:
        builder, poisons = self._frame.builder, self._poisons
        if self._returns:
            is_known = len(poisons) == 1 or all(each.op == "const" for each in poisons)
            arbitrary = [reduce(T.and_, poisons)] if poisons and is_known else []
            exchange(builder, RETURN, words.join_returns(builder, self._returns), arbitrary)


def _bytes_of(mask: Term) -> Term:
    """A bit for each byte of a word, from one for each bit. The last stands for any above."""
    return T.concat(*(_bit(mask, min(low, mask.width - 1)) for low in range(0, 32, 8)))


def _bit(mask: Term, position: int) -> Term:
    bit = T.extract(mask, position, 1)
    is_copy = bit.op == "extract" and bit.args[0].op == "sext" and bit.args[0].args[0].width == 1
    return bit.args[0].args[0] if is_copy else bit
