"""What a run is given, read and checked against the bundle: vectors, images and sizes."""
