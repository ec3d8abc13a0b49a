"""The stored form of a witness: MessagePack, with every term once in a table.

    {"version": 1, "terms": [row, ...], "kernels": {name: {field: ...}}}

A row is `["const", width, bytes]`, `["var", width, name]` or `[op, width, value, operand, ...]`.
A term is referred to by its row, and an operand's row comes before its user's. A cut is
`[address, block, dropped, added]`, which says how its claims differ from the last cut's. `banks`
may be absent. Each of its rows is `[term, form, source, ...]`, where `form` is a row of
`bank_forms`, which has the other fields. Nothing that is read is trusted: each term is rebuilt by
the ordinary constructors, after its signature is checked.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse
from typing import Any, TypeVar

import msgpack

from waveproof.specs.errors import Error
from waveproof.specs.terms import build as T
from waveproof.specs.terms import operations
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.operations import FLUSH, FLUSH_RESULT, OPERAND_WIDTHS, OPERATIONS
from waveproof.specs.witness import BankChoice, Covers, Cut, Holds, KernelWitness, Location, Step

VERSION = 1
MAX_WIDTH = 1 << 20
MAX_CLAIMS = 100_000_000

_FLOAT_WIDTHS = (16, 32, 64)
_OUTCOMES = operations.LESS | operations.EQUAL | operations.GREATER | operations.UNORDERED
_MODE_BITS = {"fcmp": FLUSH | _OUTCOMES, "fconvert": FLUSH | FLUSH_RESULT}
_Item = TypeVar("_Item")


def pack(witnesses: dict[str, KernelWitness]) -> bytes:
    table = _TableWriter()
    kernels = {name: table.kernel(witness) for name, witness in witnesses.items()}
    stored = {"version": VERSION, "terms": table.rows, "kernels": kernels}
    return bytes(msgpack.packb(stored, unicode_errors="surrogateescape"))


class _TableWriter:
    def __init__(self) -> None:
        self.rows: list[list[Any]] = []
        self.numbers: dict[Term, int] = {}

    def term(self, root: Term) -> int:
        if root not in self.numbers:
            for term in postorder((root,), self.numbers):
                self.numbers[term] = len(self.rows)
                self.rows.append([term.op, term.width, *self._payload(term)])
        return self.numbers[root]

    def _payload(self, term: Term) -> list[Any]:
        if term.op == "const":
            return [term.value.to_bytes((term.value.bit_length() + 7) // 8, "little")]
        if term.op == "var":
            return [term.name]
        return [term.value, *(self.numbers[arg] for arg in term.args)]

    def holds(self, facts: Iterable[Holds]) -> list[list[Any]]:
        return [[*location, self.term(term)] for location, term in facts]

    def _cuts(self, cuts: Iterable[Cut]) -> Iterator[list[Any]]:
        last: dict[Holds, None] = {}
        for cut in cuts:
            claims = dict.fromkeys(cut.holds)
            dropped = filterfalse(claims.__contains__, last)
            added = filterfalse(last.__contains__, claims)
            yield [cut.address, cut.block, self.holds(dropped), self.holds(added)]
            last = claims

    def _banks(self, choices: Iterable[BankChoice]) -> dict[str, Any]:
        forms: dict[tuple[object, ...], int] = {}
        rows = []
        for choice in choices:
            form = forms.setdefault((*choice[1:6], choice.why), len(forms))
            rows.append([self.term(choice.term), form, *map(self.term, choice.sources)])
        return {"banks": rows, "bank_forms": list(forms)} if rows else {}

    def kernel(self, witness: KernelWitness) -> dict[str, Any]:
        steps = witness.steps.items()
        return {
            "expansions": witness.expansions,
            "layout": witness.layout,
            "data_address": witness.data_address,
            "steps": [[self.term(old), self.term(new), lemma] for old, (new, lemma) in steps],
            "cuts": list(self._cuts(witness.cuts)),
            "results": [[at, self.holds(facts)] for at, facts in witness.results.items()],
            "covers": list(witness.covers.items()),
            **self._banks(witness.banks),
        }


def unpack(data: bytes) -> dict[str, KernelWitness]:
    try:
        stored = _typed(msgpack.unpackb(data, unicode_errors="surrogateescape"), dict)
        if _typed(stored["version"], int) != VERSION:
            raise Error(f"the witness has version {stored['version']}, and {VERSION} is supported")
        table = _TableReader(_typed(stored["terms"], list))
        kernels = _typed(stored["kernels"], dict).items()
        return {_typed(name, str): table.kernel(_typed(fields, dict)) for name, fields in kernels}
    except KeyError as error:
        raise Error(f"damaged witness: the key {error} is missing or unknown") from None
    except (ValueError, TypeError, msgpack.UnpackException) as error:
        raise Error(f"damaged witness: {str(error) or 'it is no MessagePack'}") from None


def _typed(value: object, kind: type[_Item]) -> _Item:
    if type(value) is not kind:
        raise ValueError(f"{type(value).__name__} in place of {kind.__name__}")
    return value


def _count(value: object) -> int:
    if type(value) is not int or value < 0:
        raise ValueError("a number is negative or no integer")
    return value


def _rows(value: object) -> list[list[Any]]:
    return [_typed(row, list) for row in _typed(value, list)]


def _fits_signature(op: str, width: int, args: Sequence[Term], value: int) -> bool:
    row = OPERATIONS[op]
    if op == "concat":
        return bool(args) and sum(arg.width for arg in args) == width and value == 0
    letters, widths = row.signature.replace(":", ""), [*(arg.width for arg in args), width]
    if len(letters) != len(widths) or not args:
        return False
    bound = dict(OPERAND_WIDTHS)
    for letter, actual in zip(letters, widths, strict=True):
        if letter != "x" and bound.setdefault(letter, actual) != actual:
            return False
    if not row.is_float:
        return value in range(row.words) or op == "extract"
    floats = [] if op in ("sitofp", "uitofp") else [widths[0]]
    floats += [width] if op in ("sitofp", "uitofp", "fconvert") else []
    return all(w in _FLOAT_WIDTHS for w in floats) and not value & ~_MODE_BITS.get(op, FLUSH)


class _TableReader:
    def __init__(self, rows: list[Any]) -> None:
        self.terms: list[Term] = []
        for row in _rows(rows):
            self.terms.append(self._build(*row))

    def _build(self, op: str, width: int, payload: object, *operands: object) -> Term:
        if not 1 <= _count(width) <= MAX_WIDTH:
            raise ValueError(f"a term is {width} bits wide")
        if op == "var" and not operands:
            return T.var(_typed(payload, str), width)
        if op == "const" and not operands:
            return T.const(int.from_bytes(_typed(payload, bytes), "little"), width)
        args, value = [self.term(number) for number in operands], _count(payload)
        if not _fits_signature(op, width, args, value):
            raise ValueError(f"a term does not fit the signature of {op}")
        return T.make(op, width, args, value)

    def term(self, number: object) -> Term:
        if _count(number) >= len(self.terms):
            raise ValueError(f"term {number} is not in the table")
        return self.terms[_count(number)]

    def holds(self, rows: object) -> tuple[Holds, ...]:
        return tuple(
            Holds(Location(_typed(kind, str), _count(number)), self.term(term))
            for kind, number, term in _rows(rows)
        )

    def kernel(self, stored: dict[str, Any]) -> KernelWitness:
        layout = _typed(stored["layout"], dict).items()
        return KernelWitness(
            expansions=tuple(_typed(name, str) for name in _typed(stored["expansions"], list)),
            layout={_typed(name, str): _count(offset) for name, offset in layout},
            data_address=_count(stored["data_address"]),
            steps={
                self.term(old): self._step(self.term(old), self.term(new), lemma)
                for old, new, lemma in _rows(stored["steps"])
            },
            cuts=list(self._cuts(stored["cuts"])),
            results={_count(at): self.holds(facts) for at, facts in _rows(stored["results"])},
            covers={_count(at): self._covers(rows) for at, rows in _rows(stored["covers"])},
            banks=list(self._banks(stored.get("banks", []), stored.get("bank_forms", []))),
        )

    def _banks(self, rows: object, form_rows: object) -> Iterator[BankChoice]:
        forms = {}
        for number, (name, operands, result, home, is_placed, why) in enumerate(_rows(form_rows)):
            for text in (name, *_typed(operands, list), result, home, why):
                _typed(text, str)
            forms[number] = name, tuple(operands), result, home, _typed(is_placed, bool), why
        for term, form, *sources in _rows(rows):
            name, operands, result, home, is_placed, why = forms[_count(form)]
            given = tuple(map(self.term, sources))
            yield BankChoice(self.term(term), name, operands, result, home, is_placed, given, why)

    def _cuts(self, rows: object) -> Iterator[Cut]:
        claims: dict[Holds, None] = {}
        total = 0
        for address, block, dropped, added in _rows(rows):
            for claim in self.holds(dropped):
                claims.pop(claim, None)
            claims.update(dict.fromkeys(self.holds(added)))
            if (total := total + len(claims)) > MAX_CLAIMS:
                raise ValueError(f"a kernel's cuts make more than {MAX_CLAIMS:,} claims")
            yield Cut(_count(address), _count(block), tuple(claims))

    def _step(self, old: Term, new: Term, lemma: object) -> Step:
        if old.width != new.width:
            raise ValueError("a step changes the width of a term")
        return Step(new, _typed(lemma, str))

    def _covers(self, rows: object) -> tuple[Covers, ...]:
        return tuple(
            Covers(_count(statement), _typed(shift, int), _count(transfer))
            for statement, shift, transfer in _rows(rows)
        )
