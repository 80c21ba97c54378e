"""What is in a bundle and what it will cost, as data, as text and as a picture."""
