"""The part of Go's templates that OpenShift's own use."""
