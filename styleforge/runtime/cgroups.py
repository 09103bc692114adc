"""Finds the Linux control groups by which a container or a service limits this process."""

import contextlib
import functools
from pathlib import Path

MOUNT, MEMBERSHIPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@functools.cache
def folders(controller: str) -> list[Path]:
    """Returns the folders of the process's group and of its ancestors, whose limits all hold.

    Some may not exist, since a container often has its own group mounted as the root.
    """
    found = []
    with contextlib.suppress(OSError):
        for line in MEMBERSHIPS.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            # Version 2 names no controllers, and mounts them all in one tree.
            if not controllers or controller in controllers.split(","):
                root, group = MOUNT / controller if controllers else MOUNT, Path(name.lstrip("/"))
                found += [root / each for each in (group, *group.parents)]
    return found


def numbers(*files: Path) -> list[int]:
    """Returns the numbers in the files. There are none if one is missing, or says "max"."""
    with contextlib.suppress(OSError, ValueError):
        return [int(word) for file in files for word in file.read_text().split()]
    return []
