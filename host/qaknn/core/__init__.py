"""What the rest of the package talks about. Nothing here reads or writes anything."""
