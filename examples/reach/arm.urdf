<?xml version="1.0"?>
<!-- A six-joint arm, and a camera that looks down on its workspace from behind. -->
<robot name="demo_arm">
  <material name="blue"><color rgba="0.04 0.38 0.64 1"/></material>
  <material name="grey"><color rgba="0.75 0.75 0.78 1"/></material>

  <link name="base_link"/>
  <!-- Gazebo drops a base without mass, and KDL warns of a root that has one. -->
  <joint name="pedestal_mount" type="fixed">
    <parent link="base_link"/>
    <child link="pedestal"/>
  </joint>
  <link name="pedestal">
    <inertial>
      <mass value="4"/>
      <inertia ixx="0.01" iyy="0.01" izz="0.013" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.05" rpy="0 0 0"/>
      <geometry><cylinder length="0.1" radius="0.08"/></geometry>
      <material name="grey"/>
    </visual>
  </link>
  <joint name="demo_base" type="revolute">
    <parent link="base_link"/>
    <child link="turret"/>
    <origin xyz="0 0 0.1"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" velocity="3.0" effort="120"/>
  </joint>
  <link name="turret">
    <inertial>
      <origin xyz="0 0 0.07" rpy="0 0 0"/>
      <mass value="2.5"/>
      <inertia ixx="0.00633" iyy="0.00633" izz="0.0045" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.07" rpy="0 0 0"/>
      <geometry><cylinder length="0.14" radius="0.06"/></geometry>
      <material name="blue"/>
    </visual>
  </link>
  <joint name="demo_shoulder" type="revolute">
    <parent link="turret"/>
    <child link="upper_arm"/>
    <origin xyz="0 0 0.1"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.2" upper="0.4" velocity="3.0" effort="120"/>
  </joint>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0.175 0 0" rpy="0 1.5707963 0"/>
      <mass value="2.5"/>
      <inertia ixx="0.0265" iyy="0.0265" izz="0.002" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.175 0 0" rpy="0 1.5707963 0"/>
      <geometry><cylinder length="0.35" radius="0.04"/></geometry>
      <material name="grey"/>
    </visual>
  </link>
  <joint name="demo_elbow" type="revolute">
    <parent link="upper_arm"/>
    <child link="elbow"/>
    <origin xyz="0.35 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.1" upper="2.7" velocity="3.0" effort="60"/>
  </joint>
  <link name="elbow">
    <inertial>
      <origin xyz="0.05 0 0" rpy="0 1.5707963 0"/>
      <mass value="0.9"/>
      <inertia ixx="0.00115" iyy="0.00115" izz="0.000794" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.05 0 0" rpy="0 1.5707963 0"/>
      <geometry><cylinder length="0.1" radius="0.042"/></geometry>
      <material name="blue"/>
    </visual>
  </link>
  <joint name="demo_forearm" type="revolute">
    <parent link="elbow"/>
    <child link="forearm"/>
    <origin xyz="0.1 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-2.9" upper="2.9" velocity="3.0" effort="20"/>
  </joint>
  <link name="forearm">
    <inertial>
      <origin xyz="0.11 0 0" rpy="0 1.5707963 0"/>
      <mass value="1.0"/>
      <inertia ixx="0.00429" iyy="0.00429" izz="0.000512" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.11 0 0" rpy="0 1.5707963 0"/>
      <geometry><cylinder length="0.22" radius="0.032"/></geometry>
      <material name="grey"/>
    </visual>
  </link>
  <joint name="demo_wrist" type="revolute">
    <parent link="forearm"/>
    <child link="wrist"/>
    <origin xyz="0.22 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.0" upper="2.0" velocity="3.0" effort="20"/>
  </joint>
  <link name="wrist">
    <inertial>
      <origin xyz="0.03 0 0" rpy="0 1.5707963 0"/>
      <mass value="0.5"/>
      <inertia ixx="0.000303" iyy="0.000303" izz="0.000306" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.03 0 0" rpy="0 1.5707963 0"/>
      <geometry><cylinder length="0.06" radius="0.035"/></geometry>
      <material name="blue"/>
    </visual>
  </link>
  <joint name="demo_flange" type="revolute">
    <parent link="wrist"/>
    <child link="flange"/>
    <origin xyz="0.06 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-2.9" upper="2.9" velocity="3.0" effort="10"/>
  </joint>
  <link name="flange">
    <inertial>
      <origin xyz="0.03 0 0" rpy="0 1.5707963 0"/>
      <mass value="0.4"/>
      <inertia ixx="0.000183" iyy="0.000183" izz="0.000125" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.03 0 0" rpy="0 1.5707963 0"/>
      <geometry><cylinder length="0.06" radius="0.025"/></geometry>
      <material name="grey"/>
    </visual>
  </link>
  <joint name="tool_mount" type="fixed">
    <parent link="flange"/>
    <child link="tool"/>
    <origin xyz="0.06 0 0" rpy="0 0 0"/>
  </joint>
  <link name="tool"/>

  <joint name="camera_mount" type="fixed">
    <parent link="base_link"/>
    <child link="camera_link"/>
    <origin xyz="-0.2 0.3 0.8" rpy="0 0.7 -0.4"/>
  </joint>
  <link name="camera_link">
    <visual>
      <geometry><box size="0.04 0.1 0.04"/></geometry>
      <material name="blue"/>
    </visual>
  </link>
  <joint name="camera_optical" type="fixed">
    <parent link="camera_link"/>
    <child link="camera_optical_frame"/>
    <origin xyz="0 0 0" rpy="-1.5707963 0 -1.5707963"/>
  </joint>
  <link name="camera_optical_frame"/>
</robot>
