"""Exact mirror steps, for every setup."""
