"""An array of 4 x 4 x 4 tensor cores."""
