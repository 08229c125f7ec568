"""What a folder of specs becomes: builds, starter specs and migrations."""
