name: ROS
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  colcon:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        distribution: [humble, jazzy]
    container: ros:${{ matrix.distribution }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/sim2real_bridge
      - name: Install, as docs/deploy.md says
        run: |
          apt-get update
          apt-get install -y python3-venv
          rosdep update
          rosdep install -y --from-paths src --ignore-src
          python3 -m venv --system-site-packages /opt/bridge_env
          source /opt/bridge_env/bin/activate
          pip install "src/sim2real_bridge[dev]" "numpy<2"
          pip uninstall -y sim2real_bridge
      - name: Build and test
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          source /opt/bridge_env/bin/activate
          colcon build
          colcon test --return-code-on-test-failure --event-handlers console_direct+
