"""Writing figures into the table in docs/performance.md, which is their only record."""

from pathlib import Path

from bench.figures import Figure

DATABASES = {"postgresql": "PostgreSQL", "sqlite": "SQLite"}

_PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
_HEADER = "| Figure | PostgreSQL | SQLite | Target |\n|---|---|---|---|\n"


def publish(database: str, figure: Figure) -> None:
    """Rewrite one cell and its row's target. A new figure gets a row at the end."""
    before, rest = _PAGE.read_text("utf-8").split(_HEADER)
    table, after = rest.split("\n\n", 1)
    cells = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    rows = {row[0]: row for row in cells}
    row = rows.setdefault(figure.measure, [figure.measure, "", "", ""])
    row[1 + list(DATABASES).index(database)] = figure.cell()
    row[-1] = str(figure.target or "")
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows.values())
    _PAGE.write_text(f"{before}{_HEADER}{table}\n\n{after}", "utf-8")
