"""The commands ``mdlib train`` and ``mdlib predict``."""
