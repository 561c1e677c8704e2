import pytest


@pytest.fixture(scope="session")
def chromium(is_private):
    """After `is_private`, so that it shares the daemons' loopback."""
    from browser import start_chromium
    driver = start_chromium()
    driver.get("about:blank")
    driver.get_log("performance")
    yield driver
    driver.quit()


@pytest.fixture
def page(chromium):
    from browser import Page
    page = Page(chromium)
    yield page
    page.close()
