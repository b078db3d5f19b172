"""Where a run's time went, and how it differs from another run."""
