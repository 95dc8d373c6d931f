"""Drawing plain data: in a terminal, a notebook, a dashboard, a file or a figure."""
