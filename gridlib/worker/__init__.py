"""What runs on a node, under any scheduler. Start with `supervisor.py`.

A supervisor claims an XP and records how the attempt ends. The program runs in child processes,
one a rank, so that no crash or signal handler of the user's can falsify that record.
"""
