"""The rules of triggers and of the execution log. Nothing here does I/O."""
