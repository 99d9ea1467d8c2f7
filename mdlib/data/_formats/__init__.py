"""Readers of users' files, and what they share."""
