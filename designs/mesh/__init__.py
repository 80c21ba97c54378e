"""A mesh of cores and routers that runs on a static schedule."""
