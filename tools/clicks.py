"""Times the page in Chromium, from a click to its picture: `python -m tools.clicks`.

It prints JSON. docs/performance-cpu.md gives the method.
"""

import datetime
import json
import statistics
from typing import Any

from playwright.sync_api import Page

from styleforge.runtime.threads import cores
from tools.browser import painted_page

CLICKS = 9
_TIME = """async ([selector, value]) => {
  const sources = () => [...document.querySelectorAll("#slider img")].map((each) => each.src);
  const frame = () => new Promise(requestAnimationFrame);
  const before = sources().at(-1), input = document.querySelector(selector);
  const began = performance.now();
  if (value === null) {
    input.click();
  } else {
    input.value = value;
    input.dispatchEvent(new Event("input", { bubbles: true }));
    input.dispatchEvent(new Event("change", { bubbles: true }));
  }
  await new Promise((resolve) => {
    const watch = new MutationObserver(() => {
      if (sources().length && sources().at(-1) !== before) resolve(watch.disconnect());
    });
    watch.observe(document.querySelector("#slider"), { subtree: true, attributeFilter: ["src"] });
  });
  await Promise.all([...document.querySelectorAll("#slider img")].map((each) => each.decode()));
  await frame();
  const ms = performance.now() - began;
  await frame();
  const [figure, unit] = document.querySelector("#timer strong").textContent.split(" ");
  const ran = !document.querySelector("#timer .earlier");
  return { ms, network: ran * figure * (unit === "s" ? 1000 : 1) };
}"""


def measure(page: Page, actions: list[tuple[str, int | None]]) -> dict[str, Any]:
    """Each action is a selector, and a slider's new value or None for a click."""
    runs, posts = [], []
    page.on("request", lambda request: posts.append(request.method == "POST"))
    for action in actions:
        runs.append(page.evaluate(_TIME, action))
        page.wait_for_timeout(1000)
    beyond = [run["ms"] - run["network"] for run in runs]
    return {
        "network_ms": round(statistics.median(run["network"] for run in runs)),
        "beyond_ms": {"median": round(statistics.median(beyond)), "most": round(max(beyond))},
        "events_a_click": sum(posts) / len(actions),
    }


def time_clicks(page: Page) -> dict[str, Any]:
    styles = [(f"#styles label:nth-of-type({2 + index}) input", None) for index in range(CLICKS)]
    strengths = [("#strength input[type=range]", 90 - 5 * index) for index in range(CLICKS)]
    found = {"new style": measure(page, [*styles]), "same style": measure(page, [*styles])}
    page.get_by_role("tab", name="Adjust").click()
    page.wait_for_timeout(1000)
    return found | {"strength": measure(page, [*strengths])}


if __name__ == "__main__":
    # Emulating a GPU costs more than drawing without one.
    with painted_page(1366, 768, ["--disable-gpu", "--disable-software-rasterizer"]) as page:
        assert page.context.browser
        version = page.context.browser.version
        facts = {"date": str(datetime.date.today()), "cores": cores(), "chromium": version}
        print(json.dumps(facts | {"clicks": time_clicks(page)}, indent=1))
