"""The default method. docs/radio-map.md explains it in the order of these files:

grid, field and fitting make the map; likelihood and neighbours weigh its spots against a window;
posterior turns the weights into a fix; health and tracking do the rest.
"""
