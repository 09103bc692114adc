"""The exceptions that StyleForge raises on purpose."""


class StyleForgeError(Exception):
    """An error that the user can fix. The message is one sentence, fit to show as it is."""


class TooLarge(StyleForgeError):
    """An input is over a stated limit on its size."""


class Exhausted(StyleForgeError):
    """The machine lacks the memory or the disk for the work, or has lost its GPU."""
