"""What programs measure: metrics' names, other programs' files of them, and trackers."""
