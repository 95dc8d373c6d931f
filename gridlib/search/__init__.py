"""Spaces and samplers. They use no file and no clock."""
