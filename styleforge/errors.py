"""The one exception that StyleForge raises on purpose."""


class StyleForgeError(Exception):
    """An error that the user can fix. The message is one sentence, fit to show as it is."""
