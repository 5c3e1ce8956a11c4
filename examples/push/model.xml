<!-- A paddle on two slides shoves a puck across a table. The trace records the sensors by name. -->
<mujoco model="push">
  <option timestep="0.00125" integrator="implicitfast" cone="elliptic"/>
  <worldbody>
    <light pos="0 0 2"/>
    <geom name="table" type="plane" size="1 1 0.01" friction="0.6" priority="1" contype="2" conaffinity="2"/>
    <site name="target" pos="0.38 0 0" type="cylinder" size="0.04 0.001" rgba="0 0.7 0 0.4"/>
    <body name="carriage" pos="0 0 0.015">
      <joint name="push_x" type="slide" axis="1 0 0" damping="2"/>
      <inertial pos="0 0 0" mass="1.5" diaginertia="0.01 0.01 0.01"/>
      <body name="paddle">
        <joint name="push_y" type="slide" axis="0 1 0" damping="2"/>
        <geom type="box" size="0.01 0.1 0.012" mass="1" condim="1" priority="2"/>
      </body>
    </body>
    <body name="puck" pos="0.045 0 0.015">
      <freejoint/>
      <geom type="box" size="0.03 0.03 0.015" mass="0.15" contype="3" conaffinity="3" rgba="0.9 0.5 0.1 1"/>
    </body>
  </worldbody>
  <actuator>
    <position joint="push_x" kp="4000" kv="150" forcerange="-150 150"/>
    <position joint="push_y" kp="4000" kv="150" forcerange="-150 150"/>
  </actuator>
  <sensor>
    <framepos name="puck_position" objtype="body" objname="puck"/>
    <!-- The gap that opens when the paddle stops and the puck slides on. -->
    <distance name="slip" body1="paddle" body2="puck" cutoff="2"/>
  </sensor>
</mujoco>
