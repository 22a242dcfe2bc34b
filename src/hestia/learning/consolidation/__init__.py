"""Consolidation: what is said by day becomes pages by night. `background` is all that an idle daemon imports."""
