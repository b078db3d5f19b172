"""Settings, the one place that wires the service together, and the command line."""
