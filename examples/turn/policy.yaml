# The PD controller of turn.py, for the bridge.
format: 1
backend: python
model: turn.py:PD
stateful: true
rate_hz: 10
joints: [heading]
inputs:
  heading:
    normalization: none
    terms:
      - {term: joint_position}
action:
  output: command
  quantity: velocity
  mode: absolute
  scale: 2.0944  # 120 degrees a second
