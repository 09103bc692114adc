"""`python -m styleforge`, for a checkout that is not installed."""

from styleforge.cli import main

main()
