"""The counts that outlive the runs, and the figures that are read from them."""
