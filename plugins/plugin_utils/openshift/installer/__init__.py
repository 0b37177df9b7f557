"""What OpenShift's installer writes."""
