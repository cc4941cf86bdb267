"""From scans to fixes, with no threads, clock or I/O. Start at pipeline.py."""
