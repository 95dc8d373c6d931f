"""Jobs on this machine, through a queue that outlives the terminal."""
