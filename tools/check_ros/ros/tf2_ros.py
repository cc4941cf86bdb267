"""Stands in for tf2, which the wheels lack, by publishing each transform by itself."""

from geometry_msgs.msg import TransformStamped
from rclpy.node import Node


class TransformBroadcaster:
    def __init__(self, node: Node) -> None:
        self.sendTransform = node.create_publisher(TransformStamped, "transform", 100).publish
