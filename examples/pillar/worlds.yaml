# Why does a policy that is perfect in simulation touch the pillar on the floor?
#   sim2real ablate examples/pillar/worlds.yaml --report pillar.html
format: 1
run:
  env: hall.py:Hall
  policy: hall.py:Skirt
episodes: 200

target:
  env.gain: 2.2
  env.drag: 3.4
  command_delay_s: 0.25  # one step
  observation_noise: 0.05
  env.process_noise: 0.03

factors:
  delay: [command_delay_s]
  gain: [env.gain]
  drag: [env.drag]

candidates:
  tight: {}
  wide: {policy.berth_m: 1.6}

curves:
  factors: [delay, observation_noise]
