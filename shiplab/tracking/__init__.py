"""Trackers, camera calibration, speed and AIS matching."""
