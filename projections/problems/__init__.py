"""What needs attention. It is a query over the counts, the triggers and the runtimes' reports."""
