"""Hestia's own commands, as its model reaches them."""
