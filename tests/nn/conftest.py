import pytest

from styleforge import ops


@pytest.fixture
def activations(monkeypatch):
    """The activation of every call that a module makes to a norm operator."""
    seen = []

    def spy(operator):
        def call(*args, **options):
            seen.append(options["activation"])
            return operator(*args, **options)

        return call

    for name in ("group_norm", "instance_norm"):
        monkeypatch.setattr(ops, name, spy(getattr(ops, name)))
    return seen
