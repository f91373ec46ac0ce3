"""The jobs that wake the service."""
