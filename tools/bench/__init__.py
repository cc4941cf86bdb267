"""`make bench`: how much time and memory the work takes."""
