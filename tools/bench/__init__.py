"""`make bench`. Every speed is a ratio of two things timed in the same run."""
