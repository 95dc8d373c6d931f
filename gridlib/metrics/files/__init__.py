"""`metrics_from`: copying metrics from a program's own files into its XP's history.

`follower` finds the files, and `text_file` and `event_file` turn each into rows. `tracks` says
which files continue one another, `replay` leaves out the rows that a new start has abandoned, and
`copier` keeps the history equal to the rest.
"""
