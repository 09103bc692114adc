import math
import re
from dataclasses import astuple

import pytest

from styleforge.web.hosting.limits import OWN_GPU, PUBLIC_CPU, PUBLIC_GPU


@pytest.mark.parametrize("where", ["anywhere", pytest.param("on a GPU", marks=pytest.mark.gpu)])
def test_the_operators_examples_run(root, where, capsys):
    page = (root / "docs/operators.md").read_text("utf-8")
    scope = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), scope)
    assert f"# {capsys.readouterr().out.splitlines()[0]}." in page
    assert scope["w"].is_cuda or where == "anywhere"


def test_the_manual_states_the_limits(root):
    page = (root / "docs/hosting.md").read_text("utf-8")
    table = re.search(r"\| An upload.*?\n\n", page, re.DOTALL)[0].strip().splitlines()
    columns = zip(*(re.findall(r"\| (any|\d+)", row) for row in table), strict=True)
    for stated, limits in zip(columns, (OWN_GPU, PUBLIC_GPU, PUBLIC_CPU), strict=True):
        _, *real = astuple(limits)
        assert stated == tuple("any" if each in (None, math.inf) else str(each) for each in real)


def test_every_link_leads_somewhere(root):
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    for page in [root / "README.md", *root.glob("docs/*.md"), root / "models/README.md"]:
        links = re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8"))
        for path, anchor in links:
            target = page.parent / path if path else page
            assert target.exists(), page
            assert not anchor or anchor in anchors(target), page
