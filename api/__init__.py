"""HTTP: the REST API and the original's methods, two thin surfaces over the same code."""
