"""Axis conventions and their geometry."""
