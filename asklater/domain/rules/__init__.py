"""Rules over calls: reading a call, the `coding` preset, and weighing the one against rules."""
