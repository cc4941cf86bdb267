"""One of our own boards as a source of scans, over HTTP or USB."""
