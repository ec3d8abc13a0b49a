"""A kernel as text, with each shared term named once."""

from waveproof.specs.ir.program import (
    Access,
    Atomic,
    Block,
    Fence,
    Intrinsic,
    Kernel,
    Load,
    Require,
    Statement,
    Synchronizing,
    operands,
    results,
)
from waveproof.specs.terms.core import Term, postorder, show


def _details(statement: Statement) -> list[str]:
    words = [type(statement).__name__.lower()]
    if isinstance(statement, Atomic):
        words.append(statement.operation)
    elif isinstance(statement, Intrinsic):
        words = [statement.name, *([repr(statement.text)] if statement.text else [])]
    elif isinstance(statement, Require):
        words.append(repr(statement.reason))
    if isinstance(statement, Access):
        words += [f"{statement.space.name.lower()}.{statement.size}", f"align={statement.align}"]
        words += [f"base={statement.base}"] if statement.base else []
        words += [flag for flag in ("volatile", "nontemporal") if getattr(statement, flag)]
    if isinstance(statement, Load) and statement.invariant:
        words.append("invariant")
    if isinstance(statement, Synchronizing) and statement.ordering:
        words += [statement.ordering, statement.scope.name.lower()]
    if isinstance(statement, Fence) and statement.is_local:
        words.append("local")
    return words


class _Printer:
    """Lists each term before its first use in the text, wherever it may be computed."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.lines: list[str] = []
        self.names: dict[Term, str] = {}

    def name(self, root: Term) -> str:
        for term in postorder((root,), self.names):
            if term.args:
                args = ", ".join(self.names.get(arg) or show(arg) for arg in term.args)
                self.names[term] = f"t{len(self.names)}"
                suffix = f"#{term.value}" if term.value or term.op == "extract" else ""
                self.lines.append(f"  {self.names[term]} = {term.op}.{term.width}{suffix} {args}")
        return self.names.get(root) or show(root)

    def statement(self, statement: Statement) -> None:
        args = ", ".join([self.name(operand) for operand in operands(statement)])
        defined = ", ".join(root.name for root in results(statement))
        text = " ".join([*_details(statement), args]).rstrip()
        self.lines.append(f"  [{statement.number}] " + (f"{defined} = {text}" if defined else text))

    def block(self, index: int, block: Block) -> None:
        self.lines.append(f"b{index}:")
        self.lines += [f"  {phi.result.name} = phi.{phi.result.width}" for phi in block.phis]
        for statement in block.statements:
            self.statement(statement)
        edges = []
        for target in block.successors:
            passed = [self.name(phi.incoming[index]) for phi in self.kernel.blocks[target].phis]
            edges.append(f"b{target}({', '.join(passed)})" if passed else f"b{target}")
        if block.condition is not None:
            last = f"if {self.name(block.condition)} then {edges[0]} else {edges[1]}"
        else:
            last = f"goto {edges[0]}" if edges else "unreachable" if block.unreachable else "return"
        self.lines.append(f"  {last}")


def show_kernel(kernel: Kernel) -> str:
    printer = _Printer(kernel)
    printer.lines.append(f"kernel {kernel.name}")
    for argument in kernel.arguments:
        kind = "value" if argument.space is None else f"{argument.space.name.lower()} pointer"
        printer.lines.append(f"  {argument.name}: {kind}, {argument.size} at {argument.offset}")
    for found in kernel.objects:
        printer.lines.append(f"  {found.address.name}: {found.size} bytes, align {found.align}")
    for index, block in enumerate(kernel.blocks):
        printer.block(index, block)
    return "\n".join(printer.lines) + "\n"
