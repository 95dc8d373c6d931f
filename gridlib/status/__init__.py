"""From the store and the scheduler to a frozen Status. The way in is `refresh.py`."""
