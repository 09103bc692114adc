"""The `styleforge` command, which is also `python -m styleforge`."""

import signal
import sys


def main() -> None:
    try:
        from styleforge import cli  # Ctrl-C may come while this loads.

        cli.main()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
