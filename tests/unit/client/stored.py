from rp_dag_client import LogWriter


def entries_of(log, run=None):
    """Of an in-memory writer: each run's record, and then its nodes."""
    runs = [stored for stored in log.runs if run is None or stored["id"] == run.id]
    return [entry for stored in runs for entry in (stored, *stored.pop("nodes"))]


def logged(value, **options):
    """The value as a run's params would be stored."""
    log = LogWriter.in_memory(**options)
    with log.run("w", params=value):
        pass
    return entries_of(log)[0]["params"]
