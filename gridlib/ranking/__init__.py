"""What "best" means, the one function that ranks, and statistics. They use no file."""
