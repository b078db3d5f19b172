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
_LABEL_WIDTH, _TARGET_X, _PIXELS_A_DOUBLING, _ROW_HEIGHT = 470, 690, 44, 20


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
        x, colour = (
            _TARGET_X + doublings * _PIXELS_A_DOUBLING,
            "#e0e4ea" if doublings else "#1b2029",
        )
        label = (
            f"{2**doublings}x" if doublings > 0 else f"1/{2**-doublings}" if doublings else "target"
        )
        marks.append(f'<path d="M{x} 44V{height - 8}" stroke="{colour}"/>')
        marks.append(f'<text x="{x}" y="38" text-anchor="middle">{label}</text>')
    for column, name in enumerate(DATABASES.values()):
        marks.append(
            f'<text x="{12 + column * 100}" y="18" fill="{_COLOURS[column]}">{"●◆"[column]} {name}</text>'
        )
    marks.append(
        f'<text x="{_TARGET_X}" y="18" text-anchor="middle">← short of it · better →</text>'
    )
    for number, (measure, target, *values) in enumerate(rows):
        y, targets = (number + 3) * _ROW_HEIGHT, re.findall(r"[\d.]+", target) * 2
        marks.append(
            f'<text x="{_LABEL_WIDTH + 20}" y="{y}" text-anchor="end">{escape(measure)}</text>'
        )
        for column, value in enumerate(values):
            if value:
                doublings = log2(
                    max(float(value.split()[0].replace(",", "")), 0.005) / float(targets[column])
                )
                doublings = min(max(doublings if target[0] == "≥" else -doublings, -4), 4)
                x = _TARGET_X + doublings * _PIXELS_A_DOUBLING
                marks.append(
                    f'<text x="{x:.0f}" y="{y}" text-anchor="middle" fill="{_COLOURS[column]}">{"●◆"[column]}</text>'
                )
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="890" height="{height}" font-family="sans-serif" font-size="12">'
    return "\n".join(
        [opening, '<rect width="100%" height="100%" fill="#fff"/>', *marks, "</svg>\n"]
    )
