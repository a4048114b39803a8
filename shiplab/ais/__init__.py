"""AIS: decoding, files and live sources, and a store that is queried by time and place."""
