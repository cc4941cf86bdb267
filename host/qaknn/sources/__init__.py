"""Where scans come from: a WSTA over HTTP or USB."""
