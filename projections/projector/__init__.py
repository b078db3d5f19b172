"""The projector: the only writer of summaries and counts, and the pruner of the log.

A commit notes which runs it changed. The projector summarises those from a snapshot, with no lock
held, and then prunes. Each of its writes is a short transaction.
"""
