"""Times operators on resident data, at sizes that are derived from their specs."""
