"""`hestia forget`."""
