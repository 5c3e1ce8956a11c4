from ros.conftest import graph, watch

__all__ = ["graph", "watch"]
