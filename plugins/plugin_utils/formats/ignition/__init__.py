"""Checking and merging Ignition configs."""
