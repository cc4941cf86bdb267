"""A site on disk: its layout, its captures and its secrets."""
