"""The rules: packets, policy, deadlines and digest slots. No I/O; the time is an argument."""
