"""Finds the browser for page tests. Run as a script, it fails when there is none."""

import shutil
import sys

PROGRAMS = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
]

# The tests visit only loopback, so the browser has no reason to call its maker.
OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


def system_chromium() -> str | None:
    return next(filter(None, map(shutil.which, PROGRAMS)), None)


if __name__ == "__main__":
    sys.exit(0 if system_chromium() else 1)
