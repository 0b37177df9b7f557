"""Importing Cluster API's manifests."""
