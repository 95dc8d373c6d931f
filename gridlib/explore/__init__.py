"""Declaring XPs, and choosing among them."""
