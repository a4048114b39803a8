"""One ship's observations to its position, speed and heading."""
