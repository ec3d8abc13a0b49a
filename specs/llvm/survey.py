"""Holds every word of a module against the vocabulary, so that nothing is dropped in silence.

This runs before inlining, which loses the attributes of calls and of the functions called.
"""

import re
from collections.abc import Iterable, Iterator

from waveproof.specs.errors import Unsupported
from waveproof.specs.llvm.outline import NAME, Function, Outline, Remarks, Survey
from waveproof.specs.llvm.syntax import plain_name, words
from waveproof.specs.llvm.vocabulary import Treatment, table, treatment

_STRING = r'"[^"]*"'
_TOKEN = re.compile(
    rf"""(?: [%$]{NAME} | i\d+\b | -?\d[-+.\w]* | !\d+ | [!c]{_STRING} | ;.* | \#dbg_.*
           | ^{NAME}: | asm\ [a-z ]*{_STRING},\ {_STRING} | syncscope\({_STRING}\)
           | !DI\w+\( (?:{_STRING}|[^)"])* \) | (?:memory|captures|allockind|uwtable)\([^)]*\) )
      | ( @{NAME} | \#\d+ | {_STRING}(?:={_STRING})? | ![-\w.$\\]+ | cmpxchg\ weak
        | nofpclass\([^)]*\) | thread_local\(\w+\)
        | (?:section|partition|gc|code_model)\ {_STRING} | [A-Za-z_]\w* )""",
    re.VERBOSE | re.MULTILINE,
)
_KEYWORD = re.compile(r"[@!]?[-\w.$\\]+")
_CONSTRUCTORS = {"@llvm.global_ctors": "constructors", "@llvm.global_dtors": "destructors"}
# Inlining loses these on a call or on the function called, and SROA on a load of an alloca.
_LOST = words(
    "range nofpclass nonnull noundef dereferenceable dereferenceable_or_null align !range !nonnull"
    " !align !noundef nnan ninf nsz arcp contract afn reassoc fast !fpmath"
)
_PRIVATE_LOAD = re.compile(r" = load .*, ptr (?:addrspace\(5\) )?%.*?, align \d+(, !.*)")
_READS_ONLY = re.compile(r"\bmemory\((?:(?!write)[^)])*\)")
_UNDEFINED = frozenset({"undef", "poison"})
_LISTED_NAMES = 8


def survey(outline: Outline) -> Survey:
    _refuse_what_would_not_run(outline)
    surveyor = _Surveyor(outline)
    entries = (key for key, function in outline.functions.items() if function.is_entry)
    kernels = {outline.functions[key].name: surveyor.remarks(key) for key in entries}
    return Survey(kernels, tuple(surveyor.notes()))


def _refuse_what_would_not_run(outline: Outline) -> None:
    if outline.has_assembly:
        raise Unsupported("`module asm` is not supported")
    for name, kind in _CONSTRUCTORS.items():
        if name in outline.definitions and outline.variable(name).type.size:
            raise Unsupported(f"global {kind}, in {name}, are not supported")


def _words(token: str) -> Iterator[str]:
    """A token as the vocabulary spells it."""
    if token[0] == '"':
        key, _, value = token[1:-1].partition('"="')
        if key == "target-features":
            yield from filter(None, value.split(","))
        if token in table():
            yield token
        elif value != "false" or treatment(f'"{key}"') != Treatment.OPAQUE:
            yield f'"{key}"'
    elif token == "cmpxchg weak":
        yield "cmpxchg-weak"
    else:
        yield from _KEYWORD.findall(token)[:1]


def _with(found: Iterable[str], *wanted: Treatment) -> list[str]:
    return sorted(word for word in found if treatment(word) in wanted)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _LISTED_NAMES} more" if len(names) > _LISTED_NAMES else ""
    return ", ".join(names[:_LISTED_NAMES]) + more


class _Surveyor:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._scanned: dict[str, tuple[set[str], set[str]]] = {}
        flags = (outline.node(flag)[1] for flag in outline.node("!llvm.module.flags"))
        named = (name for name in outline.definitions if re.match(r"!\D|@llvm\.", name))
        self._module_words = {*named, *(f"flag:{flag}" for flag in flags)}

    def _scan(self, text: str) -> tuple[set[str], set[str]]:
        """The words of a text and of its attribute groups, and the globals that it names."""
        if text not in self._scanned:
            own, names = self._scanned[text] = set[str](), set[str]()
            for token in set(_TOKEN.findall(text)) - {""}:
                if token[0] == "@":
                    names.add(token)
                elif token[0] == "#":
                    own |= self._scan(self._outline.definitions[token])[0]
                else:
                    own.update(_words(token))
        return self._scanned[text]

    def _text(self, name: str) -> str:
        if (function := self._outline.functions.get(name)) is None:
            return self._outline.definitions.get(name, "")
        return "\n".join((_header(function), *function.lines))

    def remarks(self, entry: str) -> Remarks:
        found, opaque = set[str](), set[str]()
        seen, pending = {entry}, [entry]
        while pending:
            name = pending.pop()
            own, names = self._scan(self._text(name))
            found |= own | {each for each in names if each.startswith("@llvm.invariant.start")}
            opaque |= self._lost_promises(name, own, is_entry=name == entry)
            pending += names - seen
            seen |= names
        unknown = _with(found | self._module_words, Treatment.UNKNOWN)
        return Remarks(tuple(unknown), (*_with(found, Treatment.OPAQUE), *sorted(opaque)))

    def _lost_promises(self, name: str, own: set[str], is_entry: bool) -> set[str]:
        if (function := self._outline.functions.get(name)) is None:
            # The reader takes an undefined initial value for zero.
            return set() if "addrspace(3) " in self._text(name) else own & _UNDEFINED
        places = [] if is_entry else [_header(function)]
        places += (line for line in function.lines if " call " in line and "@llvm." not in line)
        places += _PRIVATE_LOAD.findall(self._text(name)) if "alloca" in own else ()
        groups = map(self._outline.definitions.get, re.findall(r"#\d+", function.signature))
        reads_only = is_entry and any(_READS_ONLY.search(group or "") for group in groups)
        return self._scan("\n".join(places))[0] & _LOST | ({"memory"} if reads_only else set())

    def notes(self) -> Iterator[str]:
        outline = self._outline
        functions = outline.functions.values()
        exported = [f"@{each.name}" for each in functions if each.is_exported and not each.is_entry]
        if exported:
            yield f"only kernels are compiled and checked, not the exported {_listed(exported)}"
        left_out: dict[str, list[str]] = {}
        for name, text in outline.definitions.items():
            if name[0] == "@" and not name.startswith("@llvm."):
                for word in _with(self._scan(text)[0], Treatment.NOTED, Treatment.UNKNOWN):
                    left_out.setdefault(word, []).append(f"@{plain_name(name)}")
        for function in outline.functions.values():
            for word in _with(self._scan(_header(function))[0], Treatment.NOTED):
                left_out.setdefault(word, []).append(f"@{function.name}")
        for word, names in left_out.items():
            yield f"`{word}` is neither compiled nor checked, in {_listed(names)}"
        for word in _with(self._module_words, Treatment.NOTED):
            yield f"{word} is neither compiled nor checked"


def _header(function: Function) -> str:
    return f" {function.prefix}{function.signature}"
