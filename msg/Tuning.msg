# Every parameter of the relay that has been changed since it started, for the other nodes.
string[] names
float64[] values
