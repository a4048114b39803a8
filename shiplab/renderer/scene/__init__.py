"""Shaded sea scenes, drawn without OpenGL."""
