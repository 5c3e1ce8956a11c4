/**:
  ros__parameters:
    policy: policy.yaml
    robot:
      drive: compliant
      mujoco_model: model.xml
      prediction: none
    limits:
      all: {min_position: -0.5, max_position: 0.5, velocity: 3.0, effort: 300.0}
    record:
      signals:
        slip: {gap: contact}
        puck_position: {gap: contact}

    sim:
      position_noise_rad: 0.0001
      velocity_noise_rad_s: 0.002
