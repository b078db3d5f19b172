"""`rp-dag history actions`."""

from tests.support.entries import run


def test_an_erasure_of_many_runs_is_one_line(api, cli):
    api.store(*(run(f"r{n}") for n in range(130)))
    cli("runs", "pin", "r0")
    cli("runs", "unpin", "r0", "--reason", "Not needed")
    cli("runs", "erase", "--status", "done", "--yes", "--reason", "Asked")
    rows = [row.split("\t") for row in cli("history", "actions").splitlines()]
    assert [(row[2], row[3], row[6]) for row in rows] == [
        ("erase", "130", "Asked"),
        ("unpin", "1", "Not needed"),
        ("pin", "1", ""),
    ]
    exported = cli("history", "actions", "--kind", "pin", "--kind", "unpin", "--csv")
    assert len(exported.splitlines()) == 3
