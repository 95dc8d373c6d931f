"""From the arguments of the launcher's larger calls to what they declare and return."""
