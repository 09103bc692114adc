import sys
from types import SimpleNamespace

import pytest

from styleforge.cli import main


@pytest.fixture
def cli(monkeypatch, capsys):
    """cli(*arguments): the exit status and output of the command."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["styleforge", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code, out=out, err=err)

    return run
