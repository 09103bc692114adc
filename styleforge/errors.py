"""The one exception that StyleForge raises on purpose."""


class StyleForgeError(Exception):
    """Something that the user can mend. The message is one sentence, fit to show as it is."""
