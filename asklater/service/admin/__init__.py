"""Start-up, the config and pruning."""
