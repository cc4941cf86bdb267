"""The robot's other nodes, in ROS's Python. Lines in are orders, and lines out are messages."""

import json
import math
import sys
import threading
from functools import partial
from typing import Any

import rclpy
from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from std_srvs.srv import Trigger


def odometry(stamp_ns: int, x: float, y: float, yaw: float) -> Odometry:
    message = Odometry(child_frame_id="base_link")
    message.header.stamp = Time(nanoseconds=stamp_ns).to_msg()
    message.header.frame_id = "wheels"
    message.pose.pose.position.x = x
    message.pose.pose.position.y = y
    message.pose.pose.orientation.z = math.sin(yaw / 2)
    message.pose.pose.orientation.w = math.cos(yaw / 2)
    return message


def show(topic: str, message: Any) -> None:
    if isinstance(message, TransformStamped):
        point, turn = message.transform.translation, message.transform.rotation
        frames = [message.header.frame_id, message.child_frame_id]
        covariance = []
    else:
        point, turn = message.pose.pose.position, message.pose.pose.orientation
        frames = [message.header.frame_id]
        covariance = message.pose.covariance.tolist()
    stamp_ns = Time.from_msg(message.header.stamp).nanoseconds
    yaw = 2 * math.atan2(turn.z, turn.w)
    print(json.dumps([topic, stamp_ns, frames, point.x, point.y, yaw, covariance]), flush=True)


def main() -> None:
    rclpy.init()
    robot, recorder = Node("robot"), Node("rosbag2_recorder")
    wheels = robot.create_publisher(Odometry, "odom", qos_profile_sensor_data)
    asking = robot.create_client(Trigger, "qaknn/send_initial_pose")
    robot.create_subscription(PoseWithCovarianceStamped, "qaknn/pose", partial(show, "pose"), 100)
    robot.create_subscription(TransformStamped, "transform", partial(show, "transform"), 100)
    recorder.create_subscription(PoseWithCovarianceStamped, "initialpose", lambda message: None, 1)
    executor = SingleThreadedExecutor()
    executor.add_node(robot)
    threading.Thread(target=executor.spin, daemon=True).start()
    for line in sys.stdin:
        match json.loads(line):
            case ["odometry", *pose]:
                wheels.publish(odometry(*pose))
            case ["start AMCL"]:
                hear = partial(show, "initialpose")
                robot.create_subscription(PoseWithCovarianceStamped, "initialpose", hear, 10)
            case ["ask again"]:
                asking.call_async(Trigger.Request())


if __name__ == "__main__":
    main()
