"""Plays sample rounds on a new server, and photographs their dispute pages.

.venv/bin/python tools/dispute_pages.py          remakes docs/images/dispute-page.png
.venv/bin/python tools/dispute_pages.py FOLDER   writes each page, two screenshots and a PDF there
"""

import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.browser import DESKTOP, Tab, chromium  # noqa: E402
from support.calls import connect  # noqa: E402
from support.server import Server  # noqa: E402
from views.samples import SAMPLES, winner  # noqa: E402


def show(tab, client, round_, player):
    asked = {"player": player, "include_page": True, "time_zone": "America/Los_Angeles"}
    html = client.get_evidence(round_id=round_.round_id, **asked).page
    tab.open(html)
    return html


def cover(tab, client):
    show(tab, client, *winner(client))
    tab.page.set_viewport_size(DESKTOP)
    body, hands = (tab.page.locator(name).bounding_box() for name in ("body", "#hands"))
    clip = body | {"height": hands["y"] + hands["height"] + 24 - body["y"]}
    tab.page.screenshot(path=ROOT / "docs/images/dispute-page.png", clip=clip, full_page=True)


def gallery(tab, client, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, play in SAMPLES.items():
        (folder / f"{name}.html").write_text(show(tab, client, *play(client)), "utf-8")
        tab.page.screenshot(path=folder / f"{name}-phone.png", full_page=True)
        tab.page.set_viewport_size(DESKTOP)
        tab.page.screenshot(path=folder / f"{name}.png", full_page=True)
        tab.page.pdf(path=folder / f"{name}.pdf", format="A4")


def main():
    with (
        tempfile.TemporaryDirectory() as scratch,
        Server(Path(scratch) / "data") as server,
        connect(server) as client,
        chromium() as browser,
    ):
        tab = Tab(browser, Path(scratch))
        if sys.argv[1:]:
            gallery(tab, client, Path(sys.argv[1]))
        else:
            cover(tab, client)


if __name__ == "__main__":
    main()
