"""The end of a connection that serves: it takes the code in, and does the work."""
