"""Register pressure and occupancy as inline SVG."""

from collections.abc import Sequence

from waveproof._report.view import KernelView, pressure

_HEIGHT, _LEFT, _TOP, _BOTTOM, _RIGHT = 170, 34, 24, 32, 12


class _Plot:
    def __init__(self, width: int, x_range: int, y_range: int, x_caption: str) -> None:
        self.width, self.x_range, self.y_range = width, max(x_range, 1), max(y_range, 1)
        self.parts: list[str] = []
        for value in _ticks(self.y_range):
            y = self.y(value)
            self.parts.append(f'<path class="grid" d="M{_LEFT} {y}H{width - _RIGHT}"/>')
            self.text(_LEFT - 6, y + 4, str(value), "end")
        for value in _ticks(self.x_range):
            self.text(self.x(value), self.y(0) + 14, str(value), "middle")
        self.text((_LEFT + width - _RIGHT) / 2, _HEIGHT - 3, x_caption, "middle")

    def x(self, value: float) -> float:
        return round(_LEFT + (self.width - _LEFT - _RIGHT) * value / self.x_range, 2)

    def y(self, value: float) -> float:
        return round(_HEIGHT - _BOTTOM - (_HEIGHT - _BOTTOM - _TOP) * value / self.y_range, 2)

    def text(self, x: float, y: float, text: str, anchor: str = "start", style: str = "") -> None:
        self.parts.append(
            f'<text class="{style}" x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>'
        )

    def steps(self, values: Sequence[int], style: str) -> None:
        changes = (n for n in range(1, len(values)) if values[n] != values[n - 1])
        path = "".join(f"H{self.x(n)}V{self.y(values[n])}" for n in changes)
        start, end = f"M{_LEFT} {self.y(values[0])}", f"H{self.x(self.x_range)}"
        self.parts.append(f'<path class="line {style}" d="{start}{path}{end}"/>')

    def svg(self, name: str) -> str:
        extent = f'data-left="{_LEFT}" data-right="{self.x(self.x_range)}"'
        size = f'viewBox="0 0 {self.width} {_HEIGHT}" style="flex: {self.width}"'
        opening = f'<svg class="{name}" role="img" aria-label="{name}" {size} {extent}>'
        return f"{opening}{''.join(self.parts)}</svg>"


def _ticks(limit: int) -> range:
    step = 1
    while limit > 5 * step:
        step *= 2
    return range(0, limit + 1, step)


def pressure_plot(view: KernelView) -> str:
    series = pressure(view)
    highest = max(max(counts) for counts in series.values())
    plot = _Plot(900 if view.occupancy else 1260, len(view.rows), highest, "position in the code")
    for number, (bank, counts) in enumerate(series.items()):
        plot.steps(counts, f"series{number}")
        caption = f"live {bank}: at most {max(counts)}"
        plot.text(_LEFT + 190 * number, 12, caption, style=f"series{number}")
    plot.parts.append(f'<path class="cursor" d="M0 {_TOP}V{plot.y(0)}" visibility="hidden"/>')
    return plot.svg("pressure")


def occupancy_plot(view: KernelView) -> str:
    if not view.occupancy:
        return ""
    waves = [allowed for _, allowed in view.occupancy]
    bank, figures = next(iter(view.banks)), view.figures.values
    plot = _Plot(340, view.occupancy[-1][0], max(waves), bank)
    plot.steps(waves, "series0")
    plot.text(_LEFT, 12, f"waves on a SIMD: {figures['waves']} for this kernel")
    x, y = plot.x(figures["vgprs"]), plot.y(figures["waves"])
    plot.parts.append(f'<circle cx="{x}" cy="{y}" r="4"/>')
    return plot.svg("occupancy")
