<mujoco model="slider">
  <option timestep="0.02"/>
  <worldbody>
    <body name="cart">
      <joint name="rail" type="slide" axis="1 0 0" damping="0.5" range="-1 1"/>
      <geom type="box" size="0.1 0.08 0.05" mass="3"/>
      <body name="pole">
        <joint name="hinge" type="hinge" axis="0 1 0" damping="0.05"/>
        <geom type="capsule" fromto="0 0 0 0 0 0.6" size="0.03" mass="1"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="rail" gear="30" ctrlrange="-3 3"/>
  </actuator>
</mujoco>
