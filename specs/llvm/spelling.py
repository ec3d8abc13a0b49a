"""Respells the text of LLVM 23 and 24 for LLVM 22's parser.

It goes by tokens, so strings, comments, names and labels stay as they are. No line moves.
"""

import re

from waveproof.specs.llvm import literals

READER_VERSION = 22

_ARCHITECTURE = re.compile(r"amdgpu(?:(\d+)(?:\.(\w+))?)?(?=-|$)")
_PRODUCER = re.compile(r'!"[\w ]*clang version (\d{1,3})\.')
_STRING = r'"[^"]*"'
_NODE = rf"!DI\w+\((?:{_STRING}|[^()\"]|\((?:{_STRING}|[^()\"])*\))*\)"
_TOKEN = re.compile(
    rf"""(?P<debug> (?:,[ \t]*)?!dbg[ \t]+!\d+ | ^[ \t]*\#dbg_\w+\(.*\)$
                  | ^!llvm\.dbg\.cu[ \t]*=[ \t]*!\{{[^}}\n]*\}} )
      | (?P<node> {_NODE} )
      | (?P<asynchronous> @llvm\.amdgcn\.[a-z.]+\.buffer\.load\.async\.lds ) (?![-\w.$])
      | {_STRING} | ;.* | /\*(?s:.*?)\*/ | [%@!$\#][-\w.$]+
      | (?P<locations> memory\([\w:, ]*\) )
      | denormal_fpenv\( (?P<modes>[\w|,: ]*) \)
      | (?P<sized> dead_on_return\(\d+\) )
      | [-\w.$]+:
      | (?P<literal> {literals.LITERAL} ) (?![\w.])
      | (?P<word> [-\w.$]+ | [()\n] )""",
    re.VERBOSE | re.MULTILINE | re.ASCII,
)
# Keywords that become string attributes, which the vocabulary then judges.
_ATTRIBUTES = frozenset({"nooutline", "noipa", "flatten"})
_MODES = {
    "ieee": "ieee",
    "preservesign": "preserve-sign",
    "positivezero": "positive-zero",
    "dynamic": "dynamic",
}
_MODE = "|".join(_MODES)
_DENORMALS = re.compile(rf" *(float: *)?({_MODE})(?: *\| *({_MODE}))? *")
_ALIAS = re.compile(r"=\s*type\s+(?:half|bfloat|float|double)\b")
_TARGET_MEMORY = re.compile(r"\btarget_mem: *(\w+)")


def split_triple(triple: str) -> tuple[str, str]:
    """The triple as LLVM 22 has it, and the chip that it names. `amdgpu9.4` is only a family."""
    found = _ARCHITECTURE.match(triple)
    if not found:
        return triple, ""
    chip = f"gfx{found[1]}{found[2]}" if len(found[2] or "") == 2 else ""
    return "amdgcn" + triple[found.end() :], chip


def has_newer_producer(text: str) -> bool:
    if ".buffer.load.async.lds" in text:  # which LLVM 22 would misread, and not refuse
        return True
    return any(int(version) > READER_VERSION for version in _PRODUCER.findall(text))


def _denormal_attributes(found: re.Match[str]) -> str:
    attributes = {}
    for part in found["modes"].split(","):
        if not (modes := _DENORMALS.fullmatch(part)):
            return found[0]
        key = "denormal-fp-math-f32" if modes[1] else "denormal-fp-math"
        attributes[key] = f"{_MODES[modes[2]]},{_MODES[modes[3] or modes[2]]}"
    return " ".join(f'"{key}"="{value}"' for key, value in attributes.items())


class _Respeller:
    """A literal has the float type last named on its line, outside closed parentheses.

    That is not so where a float type `has_alias`, so literals are then left to LLVM.
    """

    def __init__(self, drops_debug_info: bool, has_alias: bool) -> None:
        self._drops_debug_info, self._has_alias = drops_debug_info, has_alias
        self._types = [""]

    def __call__(self, found: re.Match[str]) -> str:
        text, types = found[0], self._types
        match found.lastgroup:
            case "word" if text in _ATTRIBUTES:
                return f'"{text}"'
            case "word" if text in literals.FORMATS:
                types[-1] = text
            case "word" if text == "(":
                types.append(types[-1])
            case "word" if text == ")" and len(types) > 1:
                types.pop()
            case "word" if text == "\n":
                types[:] = [""]
            case "literal" if types[-1] and not self._has_alias:
                return literals.respelt(text, types[-1])
            case "modes":
                return _denormal_attributes(found)
            case "locations":
                return _TARGET_MEMORY.sub(r"target_mem0: \1, target_mem1: \1", text)
            case "asynchronous":  # LLVM 22 takes the name for `buffer.load` with a type after it
                return text.replace(".load.async.", ".async.load.")
            case "sized":
                return "dead_on_return"
            case "debug" if self._drops_debug_info:
                return ""
            case "node" if self._drops_debug_info:
                return "!{}" + "\n" * text.count("\n")
        return text


def respell(text: str, *, drops_debug_info: bool) -> str:
    """Debug info gains fields with each release, and nothing here reads it."""
    drops_debug_info &= "@llvm.dbg." not in text
    return _TOKEN.sub(_Respeller(drops_debug_info, bool(_ALIAS.search(text))), text)
