"""An evaluation as figures, and as one HTML file."""
