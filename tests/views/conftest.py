import pytest

from support.browser import Tab, chromium
from support.calls import connect


@pytest.fixture(scope="session")
def client(server):
    with connect(server) as connected:
        yield connected


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    """Not for the session: Playwright holds this thread's event loop, which other tests need."""
    with chromium() as browser:
        yield Tab(browser, tmp_path_factory.mktemp("pages"))
