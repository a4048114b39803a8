"""The path-traced back end: Mitsuba finds what each pixel sees and how light reaches it."""
