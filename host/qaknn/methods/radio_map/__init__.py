"""The default method. Start at method.py, which puts the parts together.

grid, propagation, gaussian_process and fitting make the map. likelihood and neighbours weigh its
spots against a window, and posterior turns the weights into a fix. tracking carries the weights
from scan to scan, and health and change_detection say what is amiss. See docs/methods.md.
"""
