# A scripted policy that shoves a puck, so that it slides on to a target.
format: 1
backend: python
model: policy.py:Shove
stateful: true
rate_hz: 50
joints: [push_x, push_y]
joint_types: {push_x: prismatic, push_y: prismatic}
default_position: [0, 0]

inputs:
  position:
    normalization: none
    terms:
      - {term: joint_position}

action:
  output: target
  mode: absolute

servo: {stiffness: 4000, damping: 150}
