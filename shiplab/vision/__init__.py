"""Degrading, enhancing and segmenting pictures."""
