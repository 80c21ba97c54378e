"""C models beside the gates. They run on the host, whichever device has the part's kernels."""
