"""Styles: what they hold, their files, and finding them."""
