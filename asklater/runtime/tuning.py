"""The interpreter's settings for a process that is the service and nothing else."""

import gc


def tune_interpreter() -> None:
    # A batch makes thousands of short-lived objects, and the libraries' own never become garbage.
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)
