"""Put a learned policy on a real ROS 2 robot."""

from pkgutil import extend_path

# In a checkout, this folder would otherwise hide the generated `msg` subpackage.
__path__ = extend_path(__path__, __name__)
