# One input of the policy's model.
string name
string dtype      # a NumPy type: float32, uint8, or <Un for texts of n UTF-32 characters
uint32[] shape
uint8[] data      # row-major, little-endian
