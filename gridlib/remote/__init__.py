"""The same commands over SSH. The cluster's own gridlib does the work, and this side shows it."""
