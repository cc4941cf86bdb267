<?xml version="1.0"?>
<package format="3">
  <name>qaknn_ros</name>
  <version>0.2.0</version>
  <description>Sends odometry to a qaknn server, and publishes the robot's pose on the map.</description>
  <!-- The format demands an address. -->
  <maintainer email="nobody@example.invalid">The qaknn authors</maintainer>
  <license>MIT</license>

  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>python3-requests</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_ros_py</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
