"""Clock-free logic: kernels, and the passes that every back end shares."""
