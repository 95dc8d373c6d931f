"""`metrics_from`: copying metrics from a program's own files into its XP's history.

`follower` finds the files, and `text_file` and `event_file` turn each into rows. `tracks` says
which files continue one another, and `restarts` which rows a new start has abandoned. `replay`
puts the rest in order, and `copier` keeps the history equal to that.
"""
