"""Work that runs against a source as time passes: surveying, following, passing fixes on."""
