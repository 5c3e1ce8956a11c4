"""Measurements. Each module runs with `make bench NAME=...` and ends with one line of JSON."""
