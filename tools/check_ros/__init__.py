"""Checks of the ROS 2 node under real rclpy, on loopback."""
