# A node's word on whether the robot may move. It is repeated; silence counts as no.
string node
string cause       # of the problems, if not the usual one for that node
string[] problems  # each with its evidence and fix; empty when all is well
string[] warnings  # what is worth knowing but stops nothing
