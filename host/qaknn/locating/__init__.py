"""A site's survey and a method, put together to give fixes."""
