import re

from tests.support.entries import node, run


def test_tables_break_no_word_in_80_columns(api, cli):
    script = "workflows/reconcile-monthly-invoices.js"
    run_id, topic = "exec-19a4f3c2b10-2f", "billing.invoices.reconciliation.requested"
    trigger = api.create("Reconciliation of invoices", topic, script, reason="Requested by finance")
    api.store(run(run_id, "failed", workflow=script, error="ConnectionRefusedError at the bank"))
    api.store(node(run_id, 1, "failed"))
    for command, words in {
        "triggers list": {trigger["id"], "Reconciliation", topic, script},
        f"triggers match {topic}": {"Reconciliation", topic, script},
        "history list": {"Reconciliation", "Requested"},
        "runs list": {run_id, script, "ConnectionRefusedError"},
        "stats --workflows": {script, "WORKFLOW"},
    }.items():
        shown = cli.on_terminal(*command.split(), columns=80)
        shown = re.sub(r"\x1b\[[0-9;]*m", "", shown)
        assert words <= set(shown.split()), shown
        assert max(map(len, shown.splitlines())) <= 80, shown
