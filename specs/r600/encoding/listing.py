"""Machine code as text, in the form that llc prints."""

import struct
from collections.abc import Iterator, Mapping, Sequence

from waveproof.specs.r600 import program as P
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.encoding.decode import decode
from waveproof.specs.r600.encoding.objects import CODE_ALIGNMENT, CONFIG_SECTION, config_words
from waveproof.specs.terms.folding import signed

_NAMES = {
    **dict(zip(P.INLINE, ("0.0", "1.0", "1", "-1", "0.5"), strict=True)),
    P.QUEUE_PEEK: "OQA",
    P.QUEUE_POP: "OQAP",
    P.WAVE_SLOT: "HW_WAVE_ID",
    P.ENGINE: "SE_ID",
    P.PREVIOUS_TRANS: "PS",
}
_SWIZZLES = ("", "VEC_021/SCL_122", "VEC_120/SCL_212", "VEC_102/SCL_221", "VEC_201", "VEC_210")
_PREDICATES = ("", "Pred_sel_reserved", "Pred_sel_zero", "Pred_sel_one")
_UPPER = P.CHANNELS.upper()


def listing(
    chip: Chip,
    kernels: Sequence[P.MachineKernel],
    data: bytes = b"",
    shortest: Mapping[str, Sequence[int]] | None = None,
) -> str:
    """`shortest` has, by kernel, where the clauses start that are proved to need their groups."""
    lines = ["\t.text"] if data else []
    lines += [f"\t.long\t{value}" for (value,) in struct.iter_unpack("<I", data)]
    for kernel in kernels:
        lines.append(f'\t.section\t{CONFIG_SECTION},"",@progbits')
        lines += [f"\t.long\t{value}" for value in config_words(kernel)]
        lines += ["\t.text", f"\t.globl\t{kernel.name}"]
        lines += [f"\t.p2align\t{CODE_ALIGNMENT.bit_length() - 1}"]
        lines += [f"\t.type\t{kernel.name},@function", f"{kernel.name}:"]
        lines += [f"\t{line}" for line in program_lines(decode(kernel.code, chip), chip)]
        for start in shortest[kernel.name] if shortest else ():
            lines.append(f"\t; the ALU clause at {start} is proved shortest")
        lines.append(f"\t.size\t{kernel.name}, {len(kernel.code)}")
    return "".join(f"{line}\n" for line in lines)


def program_lines(program: Sequence[P.Control], chip: Chip) -> Iterator[str]:
    for control in program:
        yield show_control(control, chip)
    for clause in program:
        if isinstance(clause, P.FetchClause):
            yield f"Fetch clause starting at {clause.fetches[0].address // P.WORD}:"
            yield from (f"  {show_fetch(fetch)}" for fetch in clause.fetches)
    for clause in program:
        if isinstance(clause, P.AluClause):
            yield f"ALU clause starting at {clause.groups[0].address // P.WORD}:"
            for group in clause.groups:
                yield from _group_lines(group)


def show_control(control: P.Control, chip: Chip) -> str:
    name = control.name
    match control:
        case P.AluClause(groups=groups):
            count, start = sum(group.words for group in groups) - 1, groups[0].address // P.WORD
            windows = (f"KC{n}[{_window(lock)}]" for n, lock in enumerate(control.locks))
            return f"{name} {count}, @{start}, {', '.join(windows)}"
        case P.FetchClause(fetches=fetches):
            return f"{name} {len(fetches) - 1} @{fetches[0].address // P.WORD}"
        case P.Export():
            return _export(control)
        case P.Branch(name="NOP" | "WAIT_ACK" | "CF_END"):
            return "CF_END" if control.ends else name
    assert isinstance(control, P.Branch)
    return f"{name} @{control.target}" + ("" if "LOOP" in name else f" POP:{control.pops}")


def _window(lock: P.Lock) -> str:
    first = P.LINE_SIZE * lock.line
    return f"CB{lock.buffer}:{first}-{first + P.LINE_SIZE * lock.lines}" if lock.lines else ""


def _export(export: P.Export) -> str:
    operation, channels, end = export.operation, "", ""
    if operation.startswith("STORE"):
        channels = "." + _UPPER[: export.mask.bit_length()]
        end = f", {int(export.ends)}" if operation == "STORE_RAW" else ""
    elif operation == "MSKOR":
        channels = ".XW"
    else:
        operation = f"ATOMIC_{operation}"
    text = f"{export.name} {operation} T{export.register}{channels}, T{export.index}.X{end}"
    return text + " ACK" * export.acknowledged


def show_fetch(fetch: P.Fetch) -> str:
    """Where llc's form cannot tell which word goes where, each channel shows the word it gets."""
    count = -(-fetch.size // 4)
    if fetch.selects == (*range(count), *[P.MASKED] * (4 - count)):
        channels = _UPPER[:count]
    else:
        channels = "".join(
            "_" if select == P.MASKED else _UPPER[select] for select in fetch.selects
        )
    target = f"T{fetch.register}.{channels}"
    place = f"{_operand(fetch.source)}, {fetch.offset}, #{fetch.buffer}"
    return f"VTX_READ_{8 * fetch.size} {target}, {place}"


def _group_lines(group: P.Group) -> Iterator[str]:
    for n, instruction in enumerate(group.instructions, 1):
        yield f"  {show_alu(instruction, n == len(group.instructions))}"
    values = [*group.literals, 0]
    for pair in zip(values[::2], values[1::2], strict=False):
        floats = struct.unpack("<2f", struct.pack("<2I", *pair))
        yield ", ".join(f"{signed(v, 32)}({f:e})" for v, f in zip(pair, floats, strict=True))


def show_alu(instruction: P.Alu, is_last: bool = False) -> str:
    opcode = instruction.opcode
    if opcode.name == "GROUP_BARRIER":
        return opcode.name
    flags = ["ExecMask"] * instruction.updates_mask + ["Pred"] * instruction.updates_predicate
    if opcode.form == "lds":
        parts = ["OQAP"] * opcode.queues_result
    else:
        target = _operand(P.Source(instruction.register, instruction.channel, instruction.relative))
        if opcode.name == "MOVA_INT":
            target = "AR.x"
        elif flags and not instruction.writes:
            target = "PredicateBit"
        parts = [",".join([*flags, target]) + " (MASKED)" * (not instruction.writes)]
    parts += [_operand(source) for source in instruction.sources]
    swizzle = instruction.swizzle
    suffix = _SWIZZLES[swizzle] if swizzle < len(_SWIZZLES) else str(swizzle)
    notes = f"{_PREDICATES[instruction.predicate]} {'BS:' * bool(suffix)}{suffix}".strip()
    name = opcode.name + "_SAT" * instruction.clamp
    return f"{name} {'*' if is_last else ' '} {', '.join([*parts, notes])}".rstrip()


def _operand(source: P.Source) -> str:
    select, channel = source.select, _UPPER[source.channel]
    if select < P.REGISTERS:
        text = f"T({select} + AR.x).{channel}+" if source.relative else f"T{select}.{channel}"
    elif source.window is not None:
        text = f"KC{source.window}[{select - P.WINDOW_BASES[source.window]}].{channel}"
    elif select == P.LITERAL:
        text = f"literal.{channel.lower()}"
    elif select == P.PREVIOUS_VECTOR:
        text = f"PV.{channel}"
    else:
        text = _NAMES.get(select, f"SRC{select}")
    return "-" * source.negate + (f"|{text}|" if source.absolute else text)
