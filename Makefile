.PHONY: demo test test-long test-torch test-gazebo lint bench docs lock

# Each run gets a ROS domain of its own, so that it cannot meet a robot or another run.
demo:
	@tools/ros ros2 launch sim2real_bridge demo.launch.py domain_id:=private $(ARGS)

# The tests with real ROS processes run alone, since they depend on the machine keeping time.
test:
ifdef ARGS
	tools/ros python -m pytest $(ARGS)
else
	tools/ros python -m pytest --ignore test/ros --numprocesses auto --maxprocesses 4 --cov
	tools/ros python -m pytest test/ros -m "not long"
endif

test-long:
	tools/ros python -m pytest test/ros -m long $(ARGS)

# These need torch and LeRobot, which are several gigabytes.
test-torch:
	tools/with-torch python -m pytest test/with_torch $(ARGS)

# These need Gazebo Harmonic, which is 3 GB.
test-gazebo:
	tools/with-gazebo tools/ros python -m pytest test/with_gazebo $(ARGS)

lint:
	tools/ros ruff check . resource/node resource/sim2real
	tools/ros ruff format --check .
	tools/ros mypy
	tools/ros lint-imports

bench:
	@test -f "benchmarks/$(NAME).py" || { echo "Usage: make bench NAME=<one of: $(basename $(notdir $(wildcard benchmarks/[a-z]*.py)))>"; exit 2; }
	@tools/ros python -m benchmarks.$(NAME) $(ARGS)

docs:
	tools/ros python tools/write_reference.py

lock:
	uv pip compile -q --python-version 3.12 --no-header --no-annotate --extra dev --extra bench \
		pyproject.toml tools/runtime/requirements.in -o tools/runtime/requirements.txt
	echo 'lerobot[diffusion]>=0.7.1,<0.8' | uv pip compile -q --python-version 3.12 --no-header \
		--no-annotate - -o tools/runtime/torch.lock
