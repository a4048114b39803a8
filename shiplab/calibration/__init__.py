"""From the horizon, known points and ships to a camera with its covariance."""
