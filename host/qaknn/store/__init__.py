"""A site on disk: its layout, captures, secrets and cached model, and every change to them."""
