"""Finds a server program on this machine, or fetches it from conda-forge without needing root."""

import asyncio
import re
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from asklater.domain.errors import SetupError

Announce = Callable[[str], object]

# Written last, so that an interrupted download is never taken for a finished one.
FINISHED_MARKER = ".finished"


def find_or_fetch(
    names: Sequence[str],
    package: str,
    announce: Announce,
    *,
    usable: Callable[[Path], bool] = lambda program: True,
    cache: Path | None = None,
) -> Path:
    """Return the first usable of `names` on PATH, or else the one in conda-forge's `package`.

    `package` may carry a version range. `announce` is called before any download.
    """
    for name in names:
        found = shutil.which(name)
        if found and usable(Path(found)):
            return Path(found)

    cache = cache or user_cache_path("asklater")
    prefix = cache / "programs" / re.sub(r"\W+", "-", package)
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix}.lock"):
            return _already_fetched(names, prefix) or _fetch(names, package, prefix, announce)
    except OSError as error:
        raise SetupError(
            f"Can't keep {package} in {cache}: {error}. "
            f"Make that folder writable, or install {names[0]} on PATH."
        ) from error


def _already_fetched(names: Sequence[str], prefix: Path) -> Path | None:
    return _program_in(names, prefix) if (prefix / FINISHED_MARKER).exists() else None


def _program_in(names: Sequence[str], prefix: Path) -> Path | None:
    return next((prefix / "bin" / name for name in names if (prefix / "bin" / name).is_file()), None)


def _fetch(names: Sequence[str], package: str, prefix: Path, announce: Announce) -> Path:
    announce(f"No suitable {' or '.join(names)} on PATH. Fetching {package} from conda-forge into {prefix}.")
    # Conda packages have their prefix written into them, so they can't be unpacked aside and renamed.
    shutil.rmtree(prefix, ignore_errors=True)
    try:
        _download(package, prefix)
    except Exception as error:  # rattler's errors share no base class
        raise SetupError(
            f"Couldn't fetch {package} from conda-forge: {error}. "
            f"Check the network and try again, or install {names[0]} on PATH."
        ) from error
    program = _program_in(names, prefix)
    if program is None:
        raise SetupError(f"conda-forge's {package} has no {names[0]}. Install it on PATH yourself.")
    (prefix / FINISHED_MARKER).touch()
    return program


def _download(package: str, prefix: Path) -> None:
    import rattler  # Large, and needed once in a machine's life.

    downloads = prefix.parent / "downloads"

    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [package],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)

    # On a thread of its own, because the caller's may already be running an event loop.
    with ThreadPoolExecutor(max_workers=1) as pool:
        pool.submit(asyncio.run, solve_and_install()).result()
