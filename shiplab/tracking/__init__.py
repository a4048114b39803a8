"""Detections to identities: the trackers, the steadied picture, and what is measured on it."""
