"""An XP's folder: its record, its attempts and its history."""
