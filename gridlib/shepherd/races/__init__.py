"""What a pass makes of a grid's races."""
