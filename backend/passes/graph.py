"""The legal terms that a kernel needs, and the block in which each is computed.

A target says which terms each statement, branch and phi needs. Plain loads and phis that nothing
needs are left out. A term then goes to the latest block that dominates its uses and the place
where the IR had it, and from there out of every loop that does not change its operands.
"""

from collections.abc import Callable, Iterable, Mapping

from waveproof.backend.passes.flow import Flow
from waveproof.specs.ir.program import Kernel, Load, Phi, Statement, results
from waveproof.specs.terms.core import Term, postorder


def pieces(term_width: int) -> list[tuple[int, int]]:
    """The low bit and width of each part in which a value of this width is passed around."""
    if term_width == 64:
        return [(0, 64)]
    return [(low, min(32, term_width - low)) for low in range(0, term_width, 32)]


def is_removable(statement: Statement) -> bool:
    return isinstance(statement, Load) and not statement.volatile and not statement.ordering


class Graph:
    """A kernel's live terms, each with its block. `terms` lists operands before their users.

    `outside_uses` has the block of each use that is not by a term, and `dependent_roots` the phis
    and results that such uses feed.
    """

    def __init__(
        self,
        kernel: Kernel,
        flow: Flow,
        needs: Callable[[Statement], list[Term]],
        normal_pieces: Callable[[Term], list[Term]],
    ) -> None:
        self.kernel, self.flow = kernel, flow
        self.terms: list[Term] = []
        self.users: dict[Term, list[Term]] = {}
        self.outside_uses: dict[Term, list[int]] = {}
        self.operands: dict[Statement, list[Term]] = {}
        self.incoming: dict[Phi, dict[int, list[Term]]] = {}
        self.conditions: dict[int, Term] = {}
        self.definitions: dict[Term, Statement | Phi] = {}
        self.dependent_roots: dict[Term, list[Term]] = {}
        self.block: dict[Term, int] = {}
        self._homes: dict[Term, tuple[int, float]] = {}
        self._collect(needs, normal_pieces)

    def use_count(self, term: Term) -> int:
        return len(self.users[term]) + len(self.outside_uses.get(term, ()))

    def statements(self, block: int) -> list[Statement]:
        return [s for s in self.kernel.blocks[block].statements if s in self.operands]

    def phis(self, block: int) -> list[Phi]:
        return [phi for phi in self.kernel.blocks[block].phis if phi in self.incoming]

    def _collect(
        self,
        needs: Callable[[Statement], list[Term]],
        normal_pieces: Callable[[Term], list[Term]],
    ) -> None:
        work: list[tuple[Statement | Phi, int]] = []
        for index, block in enumerate(self.kernel.blocks):
            for phi in block.phis:
                self.definitions[phi.result], self.block[phi.result] = phi, index
            for statement in block.statements:
                for root in results(statement):
                    self.definitions[root], self.block[root] = statement, index
                if not is_removable(statement):
                    work.append((statement, index))
        for index, block in enumerate(self.kernel.blocks):
            if block.condition is not None:
                (self.conditions[index],) = normal_pieces(block.condition)
                self._use([self.conditions[index]], index, work)
        for item, index in work:
            if isinstance(item, Phi):
                self.incoming[item] = {s: normal_pieces(v) for s, v in item.incoming.items()}
                for source, values in self.incoming[item].items():
                    self._use(values, source, work)
                    self._feed(values, (item.result,))
            elif item not in self.operands:
                self.operands[item] = needs(item)
                self._use(self.operands[item], index, work)
                self._feed(self.operands[item], results(item))
        for root in self.definitions:
            if root not in self.users and self.definitions[root] in self.operands:
                self.terms.append(root)
                self.users[root] = []

    def _feed(self, terms: list[Term], roots: tuple[Term, ...]) -> None:
        for term in terms:
            self.dependent_roots.setdefault(term, []).extend(roots)

    def _use(self, terms: list[Term], block: int, work: list[tuple[Statement | Phi, int]]) -> None:
        for term in postorder(terms, self.users):
            self.terms.append(term)
            self.users[term] = []
            for arg in term.args:
                self.users[arg].append(term)
            if term in self.definitions:
                work.append((self.definitions[term], self.block[term]))
        for term in terms:
            self.outside_uses.setdefault(term, []).append(block)

    def place(self, normal_forms: Mapping[Term, Term], floating: Iterable[Term] = ()) -> None:
        """Fill `block`. Launch inputs belong to the entry, unless `floating`."""
        self._find_homes(normal_forms)
        earliest = self._earliest()
        common = self.flow.dominators.common
        position = self.flow.position
        free = set(floating)
        for term in reversed(self.terms):
            if not term.args and term not in free:
                self.block.setdefault(term, 0)
                continue
            uses = {self.block[user] for user in self.users[term]}
            uses.update(self.outside_uses.get(term, ()))
            latest = common(*uses)
            home = self._homes.get(term)
            if home is not None and home[0] != latest:
                sooner = common(latest, home[0])
                if position[sooner] >= position[earliest[term]]:
                    latest = sooner
            self.block[term] = self._outside_loops(latest, earliest[term])

    def _find_homes(self, normal_forms: Mapping[Term, Term]) -> None:
        step = 1 / (len(self.kernel.homes) + 1)
        for count, (original, (block, before)) in enumerate(self.kernel.homes.items()):
            normal = normal_forms.get(original)
            if normal is None:
                continue
            for term in normal.args if normal.op == "concat" else (normal,):
                self._homes.setdefault(term, (block, before - 1 + (count + 1) * step))

    def rank(self, term: Term, block: int) -> float | None:
        """A place in source order, where statement n has rank n. Away from home there is none."""
        home = self._homes.get(term)
        return home[1] if home is not None and home[0] == block else None

    def is_empty_return(self, block: int) -> bool:
        return block != 0 and not self.flow.successors[block] and not self.statements(block)

    def names(self) -> dict[Term, str]:
        return {term: f"t{n}" if term.args else repr(term) for n, term in enumerate(self.terms)}

    def show(self) -> str:
        names = self.names()
        lines = {block: [f"block {block}:"] for block in self.flow.order}
        for term in self.terms:
            if term.args:
                args = ", ".join(names[arg] for arg in term.args)
                mode = f"#{term.value}" if term.value else ""
                lines[self.block[term]].append(
                    f"  {names[term]} = {term.op}.{term.width}{mode} {args}"
                )
        for block, text in lines.items():
            for statement in self.statements(block):
                args = ", ".join(
                    names[term] for term in (*results(statement), *self.operands[statement])
                )
                text.append(f"  {type(statement).__name__.lower()} {args}")
        return "".join(f"{line}\n" for text in lines.values() for line in text)

    def _earliest(self) -> dict[Term, int]:
        position = self.flow.position
        earliest: dict[Term, int] = {}
        for term in self.terms:
            block = self.block.get(term, 0)
            for arg in term.args:
                if position[earliest[arg]] > position[block]:
                    block = earliest[arg]
            earliest[term] = block
        return earliest

    def _outside_loops(self, block: int, earliest: int) -> int:
        flow = self.flow
        best = block
        while (loop := flow.loop_of[block]) is not None:
            block = flow.dominators.common(block, loop.header)
            if block == loop.header:
                block = flow.dominators.parent[block]
            if flow.position[block] < flow.position[earliest]:
                break
            if flow.depth(block) < flow.depth(best):
                best = block
        return best
