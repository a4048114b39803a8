"""Mesh intake, built-in ships, silhouettes and shaded scenes."""
