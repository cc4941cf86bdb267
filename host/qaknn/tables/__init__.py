"""The one way in and out for tables, as people really save them."""
