"""`metrics_from`: copying metrics from a program's own files into its XP's history.

`follower` finds the files. `text_file` and `event_file` turn each into rows. `tracks` says which
files continue one another, `restarts` which rows a resumed program has abandoned, and `copier`
keeps the history equal to what is left.
"""
