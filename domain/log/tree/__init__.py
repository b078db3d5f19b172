"""The model of a run and its tree. Every rule about trees is a pure function of `Run`s."""
