"""The manual, which ships in the package."""
