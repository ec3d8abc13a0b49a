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
    """`terms` lists operands before their users. `rank` is a term's place in source order."""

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
        self.block: dict[Term, int] = {}
        self.rank: dict[Term, float] = {}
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
            elif item not in self.operands:
                self.operands[item] = needs(item)
                self._use(self.operands[item], index, work)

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
        """Fill `block` and `rank`. Launch inputs belong to the entry, unless `floating`."""
        homes = self._homes(normal_forms)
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
            home = homes.get(term)
            if home is not None and home != latest:
                sooner = common(latest, home)
                if position[sooner] >= position[earliest[term]]:
                    latest = sooner
            self.block[term] = self._outside_loops(latest, earliest[term])

    def _homes(self, normal_forms: Mapping[Term, Term]) -> dict[Term, int]:
        homes: dict[Term, int] = {}
        step = 1 / (len(self.kernel.homes) + 1)
        for count, (original, (block, before)) in enumerate(self.kernel.homes.items()):
            normal = normal_forms.get(original)
            if normal is None:
                continue
            for term in normal.args if normal.op == "concat" else (normal,):
                if term.args and term not in homes:
                    homes[term] = block
                    self.rank[term] = before - 1 + (count + 1) * step
        self._home_blocks = homes
        return homes

    def rank_in_block(self, term: Term) -> float | None:
        """Statement n of a block has rank n. A term away from its home has none."""
        return self.rank[term] if self._home_blocks.get(term) == self.block[term] else None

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
