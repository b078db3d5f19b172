"""What both the log writer and the trigger cache need."""
