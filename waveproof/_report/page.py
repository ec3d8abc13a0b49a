"""The HTML page: one file that loads nothing. Whatever came from the input is escaped."""

import re
from collections.abc import Iterable, Iterator, Mapping
from html import escape
from pathlib import Path

from waveproof._driver import load
from waveproof._report import plots
from waveproof._report.figures import captioned
from waveproof._report.links import Links, link
from waveproof._report.view import KernelView, Row, Slot
from waveproof.specs.errors import Error
from waveproof.specs.ir.program import Kernel, Module
from waveproof.specs.witness.stored import unpack
from waveproof.verify.check.verdict import Finding, KernelVerdict, Status, Verdict

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
_CLUTTER = re.compile(r'(c?"[^"]*")|, ![-\w.]+ !\d+| #\d+|\s+; preds = .*')
_SHOWN_PLACES = 4
_GROUP_LEGEND = "each slot shows its reads in cycles 0, 1 and 2, and why it is not a group earlier"


def render(
    source_name: str,
    module: Module,
    binary: bytes,
    verdict: Verdict | None,
    guessed: Mapping[str, Links] | None = None,
) -> str:
    """`guessed` has the links of kernels that came with no witness."""
    loaded = load(binary, None)
    try:
        witnesses = unpack(loaded.code.witness) if loaded.code.witness else {}
    except Error:
        witnesses = {}  # the verdict says so
    title = escape(f"{Path(source_name).name} on {loaded.mcpu}")
    parts = [f"<h1>{title}</h1>"]
    if len(module.kernels) > 1:
        anchors = (f'<a href="#k{n}">{escape(k.name)}</a>' for n, k in enumerate(module.kernels))
        parts.append(f"<nav>{_badge(verdict)} {' '.join(anchors)}</nav>")
    for number, kernel in enumerate(module.kernels):
        judged = verdict.kernels.get(kernel.name) if verdict else None
        view = loaded.view(kernel.name)
        links = (guessed or {}).get(kernel.name) or link(view, kernel, witnesses.get(kernel.name))
        body = _kernel(kernel, view, links, judged)
        parts.append(f'<section id="k{number}">{"".join(body)}</section>')
    style, script = (Path(__file__).with_suffix(s).read_text("utf-8") for s in (".css", ".js"))
    page = (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"<title>{title}</title>\n<style>\n{style}</style>\n"
        f"{''.join(parts)}\n<script>\n{script}</script>\n</html>\n"
    )
    return page.encode(errors="replace").decode()


def _badge(verdict: Verdict | KernelVerdict | None) -> str:
    status = verdict.status if verdict else None
    return f'<span class="status {status or ""}">{status or "not verified"}</span>'


def _kernel(
    kernel: Kernel, view: KernelView, links: Links, verdict: KernelVerdict | None
) -> Iterator[str]:
    yield f"<h2>{escape(kernel.name)} {_badge(verdict)}</h2>"
    figures = captioned(view.figures).items()
    yield f"<dl>{''.join(f'<div><dt>{name}<dd>{value}</div>' for name, value in figures)}</dl>"
    if verdict:
        yield from _verdict(verdict)
    if view.rows:
        yield f'<div class="plots">{plots.pressure_plot(view)}{plots.occupancy_plot(view)}</div>'
    if links.choices:
        yield from _bank_choices(kernel, links)
    hint = (
        "point at a line to see its counterparts"
        if any(links.lines)
        else "with no witness, not linked"
    )
    yield f'<div class="panes"><h3>LLVM IR <small>{hint}</small></h3>'
    legend = _GROUP_LEGEND if any(row.slots for row in view.rows) else ""
    yield f"<h3>Machine code <small>{legend}</small></h3>"
    yield f'<div class="ir">{"".join(_ir_lines(kernel, links))}</div>'
    rows = _rows(view, links, verdict.findings if verdict else ())
    yield f'<div class="code">{"".join(rows)}</div></div>'


def _verdict(verdict: KernelVerdict) -> Iterator[str]:
    for finding in verdict.findings:
        place = "" if finding.address is None else f" at {finding.address:#x}"
        kind = "note" if finding.status == Status.PROVED else finding.status
        yield f'<div class="finding {kind}"><b>{kind}: {escape(finding.rule)}{place}</b>'
        yield f"<pre>{escape(finding.message)}</pre></div>"
    checked = ", ".join(
        f"{what.replace('_', ' ')}: {count}" for what, count in verdict.counts.items()
    )
    items = "".join(f"<li>{escape(item)}" for item in verdict.assumptions)
    yield f"<details><summary>Assumptions ({len(verdict.assumptions)})"
    yield f" <small>{escape(checked)}</small></summary>"
    yield f"<ul>{items}</ul></details>"


def _bank_choices(kernel: Kernel, links: Links) -> Iterator[str]:
    """Only those that had a rival are listed."""
    contested = [(lines, choice) for lines, choice in links.choices if ", over " in choice.why]
    yield f"<details><summary>Bank choices ({len(links.choices)})"
    yield f" <small>{len(contested)} had a rival</small></summary><table>"
    yield "<tr><th>Value<th>Mapping<th>Chosen, over what, and why"
    for lines, choice in contested:
        value = _plain(kernel.text[lines[0]]).strip() if lines else str(choice.term)
        banks = f"{', '.join(choice.operands)} → {choice.result or 'branch'}"
        cells = (f"<code>{escape(value)}</code>", escape(f"{choice.mapping}: {banks}"))
        yield f"<tr><td>{'<td>'.join(cells)}<td>{escape(choice.why)}"
    yield "</table></details>"


def _plain(line: str) -> str:
    return _CLUTTER.sub(lambda found: found[1] or "", line)


def _tags(places: Iterable[tuple[str, str]]) -> str:
    """A tag for each bank and text, coloured by the bank."""
    tags = [
        f'<span class="tag" data-bank="{escape(bank)}" title="{escape(bank)}">{escape(text)}</span>'
        for bank, text in places
    ]
    return "".join(tags[:_SHOWN_PLACES]) + "…" * (len(tags) > _SHOWN_PLACES)


def _ir_lines(kernel: Kernel, links: Links) -> Iterator[str]:
    for number, line in enumerate(kernel.text):
        if line.strip() and not line.lstrip().startswith("#dbg"):
            text = escape(_plain(line))
            places = links.places.get(number, ())
            tags = _tags((bank, f"{bank} {register}") for bank, register in places)
            yield f'\n<div data-lines="{number}"><code>{text}</code><aside>{tags}</aside></div>'


def _rows(view: KernelView, links: Links, findings: Iterable[Finding]) -> Iterator[str]:
    faults = {
        address: each.status
        for each in findings
        if each.status != Status.PROVED
        for address in (each.address, each.other_address)
    }
    for row, lines, values in zip(view.rows, links.lines, links.values, strict=True):
        if row.label:
            yield f"\n<p>{escape(row.label)}:</p>"
        style = next((faults[address] for address in row.addresses if address in faults), "")
        tags = _tags((v.bank, f"{v.register} = {v.name}") for v in values if v.name)
        body = _group(row) if row.slots else f"<code>{escape(row.text)}</code><aside>{tags}</aside>"
        yield f'\n<div class="{style}" data-lines="{" ".join(map(str, lines))}">'
        yield f"<i>{row.addresses.start:x}</i>{body}</div>"


def _group(row: Row) -> str:
    cells = "".join(_slot(name, slot) for name, slot in row.slots.items())
    literals = f"<code>{escape(row.text)}</code>" if row.text else ""
    return f'<span class="group"><span class="slots">{cells}</span>{literals}</span>'


def _slot(name: str, slot: Slot | None) -> str:
    if slot is None:
        return f'<span class="slot empty"><b>{name}</b></span>'
    cycles = "".join(
        f'<span title="read in cycle {n}">{escape(read)}</span>'
        for n, read in enumerate(slot.reads)
    )
    why = f"<small>{escape(slot.why_not_earlier)}</small>" if slot.why_not_earlier else ""
    return (
        f'<span class="slot"><span><b>{name}</b> {escape(slot.text)}</span>'
        f'<span class="cycles">{cycles}</span>{why}</span>'
    )
