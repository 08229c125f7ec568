"""Searches for the fastest plan of a problem, and keeps the winners in a file."""
