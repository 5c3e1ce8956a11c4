"""The relay with a perfect robot, judged after every step."""

from benchmarks import _rig
from benchmarks._rig import MS, NODES

__all__ = ["MS", "NODES", "Rig"]


class Rig(_rig.Rig):
    def step(self, *arguments, **options):
        super().step(*arguments, **options)
        assert self.violations() == {}
