"""The log writer: runs and values, masking, the queue, and the journal in the cache."""
