"""Finds and erases a text in a home, in a process of its own."""
