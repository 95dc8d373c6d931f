"""An XP's race, as its own job sees it."""
