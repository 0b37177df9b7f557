"""OpenShift's machine configs and its install directory."""
