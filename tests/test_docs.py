import re

import pytest


@pytest.mark.parametrize("where", ["anywhere", pytest.param("on a GPU", marks=pytest.mark.gpu)])
def test_the_operators_examples_run(root, where, capsys):
    page = (root / "docs/operators.md").read_text("utf-8")
    scope = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), scope)
    assert f"# {capsys.readouterr().out.splitlines()[0]}." in page
    assert scope["w"].is_cuda or where == "anywhere"
