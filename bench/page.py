"""Putting figures into the performance page, and drawing its chart from that table."""

import re
from html import escape
from math import log2
from pathlib import Path

from bench.figures import Figure

DATABASES = {"postgresql": "PostgreSQL", "sqlite": "SQLite"}

_PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
_HEADER = "| Measure | Target | PostgreSQL | SQLite |\n|---|---|---|---|\n"
_COLOURS = ("#3152bd", "#b06000")
_SHAPES = "●◆"
_LABEL_WIDTH, _TARGET_X, _PIXELS_A_DOUBLING, _ROW_HEIGHT = 530, 750, 44, 20


def publish(database: str, figure: Figure) -> None:
    before, _, rest = _PAGE.read_text("utf-8").partition(_HEADER)
    table, _, after = rest.partition("\n\n")
    rows = {cells[0]: cells for line in table.splitlines() if (cells := line[2:-2].split(" | "))}
    cells = rows.setdefault(figure.measure, [figure.measure, "", "", ""])
    cells[1], cells[2 + list(DATABASES).index(database)] = figure.target, figure.value
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in rows.values())
    _PAGE.write_text(f"{before}{_HEADER}{table}\n\n{after}", "utf-8")
    _PAGE.with_suffix(".svg").write_text(_chart(list(rows.values())), "utf-8")


def _chart(rows: list[list[str]]) -> str:
    """Each figure as a multiple of its target, with better to the right."""
    rows = [row for row in rows if row[1].startswith(("≥", "≤"))]
    height = (len(rows) + 3) * _ROW_HEIGHT
    marks = []
    for doublings in range(-4, 5):
        x = _TARGET_X + doublings * _PIXELS_A_DOUBLING
        colour = "#e0e4ea" if doublings else "#1b2029"
        label = (
            f"{2**doublings}x" if doublings > 0 else f"1/{2**-doublings}" if doublings else "target"
        )
        marks.append(f'<path d="M{x} 44V{height - 8}" stroke="{colour}"/>')
        marks.append(_text(x, 38, label))
    for column, name in enumerate(DATABASES.values()):
        marks.append(
            _text(12 + column * 100, 18, f"{_SHAPES[column]} {name}", "start", _COLOURS[column])
        )
    marks.append(_text(_TARGET_X, 18, "← short of it · better →"))
    for number, (measure, target, *values) in enumerate(rows):
        y, targets = (number + 3) * _ROW_HEIGHT, re.findall(r"[\d.]+", target) * 2
        marks.append(_text(_LABEL_WIDTH + 20, y, measure, "end"))
        for column, value in enumerate(values):
            if value:
                doublings = log2(
                    max(float(value.split()[0].replace(",", "")), 0.005) / float(targets[column])
                )
                doublings = min(max(doublings if target[0] == "≥" else -doublings, -4), 4)
                x = round(_TARGET_X + doublings * _PIXELS_A_DOUBLING)
                marks.append(_text(x, y, _SHAPES[column], colour=_COLOURS[column]))
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="950" height="{height}">'
    background = '<rect width="100%" height="100%" fill="#fff"/>'
    font = '<g font-family="sans-serif" font-size="12">'
    return "\n".join([opening, background, font, *marks, "</g></svg>\n"])


def _text(x: int, y: int, text: str, anchor: str = "middle", colour: str = "#1b2029") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(text)}</text>'
