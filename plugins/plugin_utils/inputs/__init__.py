"""Readers for everything that users write."""
