"""Read models: what callers see, computed from the trigger stream and the stored log."""
