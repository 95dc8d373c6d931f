"""Readers of sweep files. Each yields an Explorer, so that there is one way to launch."""
