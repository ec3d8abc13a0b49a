"""The start of a kernel, from which the other kinds of code differ."""

from functools import partial

from waveproof.specs.gcn.abi import hsa
from waveproof.specs.ir.program import Intrinsic, Kernel, terms_of
from waveproof.specs.objects.model import CodeObject
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.operations import OPERATIONS
from waveproof.specs.terms.words import words
from waveproof.specs.witness import Holds, KernelWitness
from waveproof.verify.check.gcn import launch
from waveproof.verify.check.gcn.assembly import definitions
from waveproof.verify.check.gcn.code import Code, Restating
from waveproof.verify.check.gcn.memory.accesses import Accesses
from waveproof.verify.check.gcn.memory.scratch import Scratch, scratch_setup
from waveproof.verify.check.gcn.memory.segments import Segments
from waveproof.verify.check.gcn.parts import Parts
from waveproof.verify.check.gcn.preloading import check_prologue
from waveproof.verify.check.refinement.layout import MemoryLayout
from waveproof.verify.check.refinement.roots import Roots
from waveproof.verify.check.refinement.source import SourceKernel
from waveproof.verify.check.unaided.algebra.reals import is_fast
from waveproof.verify.check.unaided.idioms import buffers, subnormals
from waveproof.verify.check.unaided.idioms.calls import inline_calls
from waveproof.verify.check.unaided.idioms.whole_wave import WaveIdioms


class KernelStart:
    """What a proof takes from the way in which the code is entered. Making one checks that way.

    The descriptor of `loaded` has the modes and the sizes, wherever they are stated.
    """

    def __init__(self, kernel: Kernel, image: CodeObject) -> None:
        self.kernel, self.image, self.loaded = kernel, image, image.kernels[kernel.name]
        self.check()

    def check(self) -> None:
        launch.check_descriptor(self.kernel, self.loaded)
        check_prologue(self.image, self.loaded)

    def layout(self, witness: KernelWitness) -> MemoryLayout:
        layout = launch.check_layout(self.kernel, self.image, self.loaded, witness)
        layout.bindings |= self._assembly()
        return layout

    def _assembly(self) -> dict[Term, Term]:
        """Each result of inline assembly, as the term that it computes from its operands.

        What the IR leaves open of floats, or with a loose term, is not open to assembly. Nor may
        fast operations be regrouped across it.
        """
        statements = [s for s in self.kernel.statements if isinstance(s, Intrinsic)]
        statements = [each for each in statements if each.name == "asm" and each.results]
        if not statements or any(map(is_fast, terms_of(self.kernel))):
            return {}
        code, bound = Code(self.image, self.loaded, KernelWitness()), {}
        found = definitions(self.kernel, code, Roots(), lambda operand: operand)
        roots = Roots()  # over fresh operands, every operation is the text's own
        apart = definitions(self.kernel, code, roots, lambda operand: roots.junk(operand.width))
        for root in (each for statement in statements for each in statement.results):
            if found.keys() >= set(words(root)):
                own = postorder(apart[word].term for word in words(root))
                if not any(OPERATIONS[t.op].is_float or OPERATIONS[t.op].loose for t in own):
                    bound[root] = T.concat(*(found[word].term for word in words(root)))
        return bound

    def stated(self, kernel: Kernel) -> Kernel:
        """The IR in the form that the code is held against."""
        return kernel

    def restatings(self, source: SourceKernel, idioms: WaveIdioms) -> list[Restating]:
        launch.check_metadata(self.kernel, self.loaded, source.inputs_used())
        modes = partial(subnormals.restate, self.loaded)
        return [inline_calls, idioms, modes, partial(buffers.restate, source.prover)]

    def accesses(self, code: Code, source: SourceKernel, idioms: WaveIdioms) -> Accesses:
        for resource in idioms.resources:
            buffers.check_fixed(source.prover, code, self.at_entry(code), resource, idioms.restated)
        check_buffer = partial(buffers.check_address, source.prover)
        scratch = Scratch(code, source, scratch_setup(self.loaded), idioms.slots, check_buffer)
        return Accesses(code, source, scratch, Segments(code, self.loaded, source).load)

    def at_entry(self, code: Code) -> list[Holds]:
        return hsa.entry_registers(self.loaded.descriptor, code.target)

    def completed(self, parts: Parts) -> Parts:
        """With the obligations and the assumptions of this kind of code."""
        return parts
