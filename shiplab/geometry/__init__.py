"""Angles, cameras, poses and the sea surface."""
