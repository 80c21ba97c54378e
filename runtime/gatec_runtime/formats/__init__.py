"""The files that hold vectors and images."""
