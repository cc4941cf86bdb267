"""The work on scans: locating them, passing them round, surveying and recording."""
