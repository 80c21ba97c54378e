"""The walk over the hierarchy, which builds each module once for each set of parameters."""
