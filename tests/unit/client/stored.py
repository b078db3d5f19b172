def entries_of(log, run=None):
    """Of an in-memory writer: each run's record, and then its nodes."""
    runs = [stored for stored in log.runs if run is None or stored["id"] == run.id]
    return [entry for stored in runs for entry in (stored, *stored.pop("nodes"))]
