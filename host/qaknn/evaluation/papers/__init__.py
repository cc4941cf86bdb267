"""Each paper's figures, worked out again from its authors' own files."""
