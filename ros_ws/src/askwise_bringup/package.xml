<?xml version="1.0"?>
<package format="3">
  <name>askwise_bringup</name>
  <version>0.1.0</version>
  <description>Launch files, parameters and an RViz configuration for Askwise.</description>
  <maintainer email="maintainers@askwise.example">Askwise maintainers</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <exec_depend>askwise_nodes</exec_depend>
  <!-- Humble's earlier releases refuse on_exit in a launch file. -->
  <exec_depend version_gte="1.0.9">launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>launch_yaml</exec_depend>
  <exec_depend>ros2launch</exec_depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
