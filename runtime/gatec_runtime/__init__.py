"""Load and run gatec bundles. Needs only NumPy, and never imports the compiler."""
