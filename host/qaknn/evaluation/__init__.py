"""How good a site is, how good it could be, and what the papers' own data gives."""
