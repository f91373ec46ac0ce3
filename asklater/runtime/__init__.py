"""Settings, wiring and the embedded queue server."""
