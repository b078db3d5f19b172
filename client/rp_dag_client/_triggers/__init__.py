"""The trigger cache: the triggers in memory, the bus, and firing."""
