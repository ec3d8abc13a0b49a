"""What a campaign can reach in the backend, and what one compile did reach.

Names start with a family: `select/`, `banks/`, `opcode/` or `swizzle/`. The backend keeps no such
record for its own sake, so a compile is watched by wrapping a few of its functions. That is only
done in the fuzzer's own child process, and only in modules that `setup.py` never compiles.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any
from unittest import mock

from waveproof.backend.gcn.banks import bus
from waveproof.backend.gcn.rules.index import TABLES, exists_on
from waveproof.backend.gcn.rules.rule import Rule, Unit
from waveproof.backend.gcn.select import lowering
from waveproof.backend.gcn.select.selector import Selector
from waveproof.backend.r600 import matching
from waveproof.backend.r600 import rules as r600_rules
from waveproof.specs.gcn.encoding.decode import decode
from waveproof.specs.gcn.isa import chips, opcodes
from waveproof.specs.objects.reader import read_code_object
from waveproof.specs.r600 import chips as r600_chips
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.encoding.decode import decode as decode_r600
from waveproof.specs.r600.encoding.objects import read_object

_KEPT = [f"banks/{place.name}-kept".lower() for place in bus.OperandKind]
_REPAIRS = [f"banks/{move}" for move in ("sgpr-to-vgpr", "literal-to-sgpr", "literal-to-vgpr")]
_VECTOR_SWIZZLES, _TRANS_SWIZZLES = 6, 4


@cache
def selection_rules() -> dict[str, tuple[Unit, Rule]]:
    """GCN's rules, but for the families that are made for each narrow width."""
    return {
        f"select/{unit.value}.{rule.name}": (unit, rule)
        for unit, table in TABLES.items()
        for rule in table
    }


@cache
def goals(mcpu: str, wave_size: int) -> tuple[str, ...]:
    """The opcodes are those that selection rules name."""
    if mcpu in r600_chips.CHIPS:
        trans = _TRANS_SWIZZLES * r600_chips.CHIPS[mcpu].has("trans_slot")
        return (
            *dict.fromkeys(f"select/{rule.name}" for rule in r600_rules.RULES),
            *(f"swizzle/vector{number}" for number in range(_VECTOR_SWIZZLES)),
            *(f"swizzle/trans{number}" for number in range(trans)),
        )
    target = chips.Target(chips.CHIPS[mcpu], wave_size)
    rules = {name: rule for name, (_, rule) in selection_rules().items() if exists_on(rule, target)}
    steps = (step.mnemonic.format(mask=wave_size) for rule in rules.values() for step in rule.steps)
    named = dict.fromkeys(f"opcode/{name}" for name in steps if opcodes.lookup(name, target))
    return (*rules, *_KEPT, *_REPAIRS, *named)


def in_object(binary: bytes, mcpu: str) -> Iterator[str]:
    if mcpu in r600_chips.CHIPS:
        loaded = read_object(binary)
        controls = [c for k in loaded.kernels.values() for c in decode_r600(k.code, loaded.chip)]
        for group in (g for c in controls if isinstance(c, P.AluClause) for g in c.groups):
            slots = P.slots(group.instructions, loaded.chip)
            for alu, slot in zip(group.instructions, slots, strict=True):
                yield f"swizzle/{'trans' if slot == P.TRANS else 'vector'}{alu.swizzle}"
        return
    code = read_code_object(binary)
    for kernel in code.kernels.values():
        address = kernel.entry
        while address < kernel.entry + kernel.size:
            instruction = decode(code.image, address, kernel.target)
            address += instruction.size
            yield from (f"opcode/{half.name}" for half in (instruction, instruction.second) if half)


def _after(owner: Any, name: str, note: Callable[..., None]) -> Any:
    """A patch that passes each call's result and arguments to `note`."""
    original = getattr(owner, name)

    def wrapped(*args: Any) -> Any:
        result = original(*args)
        note(result, *args)
        return result

    return mock.patch.object(owner, name, wrapped)


@contextmanager
def watching() -> Iterator[set[str]]:
    """The set fills with the rules and bank mappings that compiles use meanwhile."""
    reached: set[str] = set()
    r600_names = {id(rule.result): f"select/{rule.name}" for rule in r600_rules.RULES}
    tried = [""]
    selectors: list[Selector] = []

    def selected(*_: Any) -> None:
        reached.update(f"select/{unit.value}.{name}" for unit, name in selectors.pop().used)

    def mapped(places: list[bus.OperandKind], sources: list[bus.SourceOperand], *_: int) -> None:
        for source, place in zip(sources, places, strict=True):
            move = "kept" if place is source.place else f"to-{place.name}"
            reached.add(f"banks/{source.place.name}-{move}".lower())

    def called(_: Any, function: Any, bound: Any) -> None:
        tried[0] = r600_names.get(id(function), tried[0])

    with ExitStack() as stack:
        for patch in (
            _after(lowering, "Selector", lambda selector, _: selectors.append(selector)),
            _after(lowering, "release_registers", selected),
            _after(bus, "map_vector_sources", mapped),
            _after(bus, "map_scalar_sources", mapped),
            _after(matching, "call", called),
            _after(matching, "select", lambda *_: reached.add(tried[0])),
        ):
            stack.enter_context(patch)
        yield reached
