# One input of the policy's model.
string name
string dtype      # a NumPy type name, such as float32
uint32[] shape
uint8[] data      # row-major, little-endian
