# Not committed.
