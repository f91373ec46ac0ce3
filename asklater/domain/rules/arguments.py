"""Where coding agents' tools name files and folders. The hook must look for links wherever rules look."""

import re

PATHS = ("file_path", "notebook_path", "absolute_path", "path", "target_file")
FOLDERS = ("workdir", "working_directory", "dir_path", "cwd")
PATCHED = re.compile(r"^\s*\*\*\* (Add File|Update File|Delete File|Move to):\s+(.+?)\s*$", re.MULTILINE)
ANYWHERE = "/?"  # a place that can't be known, and so is outside any project
