"""A ROS 2 client of `qaknn serve`. It runs in ROS's Python, and never imports qaknn."""
