"""The node, and all that knows of ROS."""

import math
import signal
import sys
from typing import Any

import rclpy
from geometry_msgs.msg import PoseWithCovarianceStamped, Quaternion, TransformStamped
from nav_msgs.msg import Odometry as OdometryMessage
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.exceptions import InvalidParameterTypeException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from rclpy.time import Time
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from qaknn_ros.poses import SURE_TRAVEL_M, Estimate, InitialPose, Odometry, Pose, yaw_of
from qaknn_ros.relay import Relay
from qaknn_ros.server import Server, Trouble

_TRANSFORM_LEAD_NS = 10**9  # as AMCL's, so that it holds until the next one comes
_WHEN_SURE = f"The initial pose is sent once the pose has been sure for {SURE_TRAVEL_M:g} m. Drive."


class Localizer(Node):
    def __init__(self) -> None:
        super().__init__("qaknn")
        server = Server(*(self._setting(name, "") for name in ("server", "token_file", "wsta")))
        self.relay = Relay(server, self._publish, self.get_logger())
        self._map_frame = self._setting("map_frame", "map")
        self._initial_pose = InitialPose(self._setting("initial_radius_m", 3.0))
        self._poses = self.create_publisher(PoseWithCovarianceStamped, "~/pose", 10)
        self._initial_poses = self.create_publisher(PoseWithCovarianceStamped, "initialpose", 1)
        self._transforms = None
        if self._setting("publish_tf", False):
            from tf2_ros import TransformBroadcaster

            self._transforms = TransformBroadcaster(self)
        self.create_service(Trigger, "~/send_initial_pose", self._ask)
        # Best effort hears every kind of publisher.
        odom = self.create_subscription(
            OdometryMessage, "odom", self._hear, qos_profile_sensor_data
        )
        self.get_logger().info(f"Waiting for odometry on {odom.topic_name}.")
        if self._setting("initial_pose", False):
            self._initial_pose.ask()
            self.get_logger().info(_WHEN_SURE)

    def _setting(self, name: str, default: Any) -> Any:
        return self.declare_parameter(name, default, ParameterDescriptor(read_only=True)).value

    def _hear(self, message: OdometryMessage) -> None:
        point = message.pose.pose.position
        turn = message.pose.pose.orientation
        pose = Pose(complex(point.x, point.y), yaw_of(turn.x, turn.y, turn.z, turn.w))
        stamp_ns = Time.from_msg(message.header.stamp).nanoseconds
        self.relay.add(Odometry(stamp_ns, message.header.frame_id, pose))

    def _ask(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._initial_pose.ask()
        response.success = True
        response.message = _WHEN_SURE
        return response

    def _publish(self, estimate: Estimate | None) -> None:
        if estimate:
            self._poses.publish(self._pose_message(estimate))
        if estimate and estimate.heading_sd is not None and self._transforms:
            self._transforms.sendTransform(self._transform_message(estimate))
        if initial := self._initial_pose.offer(estimate, self._is_awaited):
            self._initial_poses.publish(self._pose_message(initial))
            self.get_logger().info("The initial pose is sent.")

    def _is_awaited(self) -> bool:
        """AMCL may start late, and a recorder must not use up its one message."""
        listeners = self.get_subscriptions_info_by_topic(self._initial_poses.topic_name)
        recorders = sum(each.node_name.startswith("rosbag2") for each in listeners)
        return self._initial_poses.get_subscription_count() > recorders

    def _pose_message(self, estimate: Estimate) -> PoseWithCovarianceStamped:
        message = PoseWithCovarianceStamped(header=self._header(estimate.odometry.stamp_ns))
        message.pose.pose.position.x = estimate.pose.position.real
        message.pose.pose.position.y = estimate.pose.position.imag
        message.pose.pose.orientation = _quaternion(estimate.pose.yaw)
        message.pose.covariance = estimate.covariance()
        return message

    def _transform_message(self, estimate: Estimate) -> TransformStamped:
        header = self._header(estimate.odometry.stamp_ns + _TRANSFORM_LEAD_NS)
        message = TransformStamped(header=header, child_frame_id=estimate.odometry.frame)
        position, yaw = estimate.map_to_odom()
        message.transform.translation.x = position.real
        message.transform.translation.y = position.imag
        message.transform.rotation = _quaternion(yaw)
        return message

    def _header(self, stamp_ns: int) -> Header:
        return Header(stamp=Time(nanoseconds=stamp_ns).to_msg(), frame_id=self._map_frame)


def _quaternion(yaw: float) -> Quaternion:
    return Quaternion(z=math.sin(yaw / 2), w=math.cos(yaw / 2))


def main() -> None:
    # rclpy's own handlers would shut ROS down under the relay's thread.
    signals = []
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda number, frame: signals.append(number))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = Localizer()
    except (Trouble, InvalidParameterTypeException) as trouble:
        sys.exit(str(trouble))
    node.relay.thread.start()
    while not signals and node.relay.thread.is_alive():
        rclpy.spin_once(node, timeout_sec=0.1)
    node.relay.stop()
    node.destroy_node()
    rclpy.shutdown()
    sys.exit(0 if signals else 1)
