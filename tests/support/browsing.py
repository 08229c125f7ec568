"""Opens pages in headless Chromium."""

import os
import shutil

import pytest
from selenium import webdriver

FLAGS = [
    "--headless",
    "--window-size=1366,900",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def start_chromium(profile):
    """Skips the test where Chromium is not installed, but not in CI."""
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs `chromium` and `chromedriver` on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * is_root]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def visit(browser, path):
    """Opens a page, which must need nothing but itself and fit the window's width."""
    browser.get(path.as_uri())
    assert browser.get_log("browser") == []  # The page's policy logs whatever it would have to fetch.
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    ids = read(browser, "[id]", "id")
    assert len(set(ids)) == len(ids)


def read(browser, selector, field="textContent"):
    script = "return [...document.querySelectorAll(arguments[0])].map(element => element[arguments[1]])"
    return browser.execute_script(script, selector, field)


def boxes(browser, selector):
    script = (
        "return [...document.querySelectorAll(arguments[0])].map(e => e.getBoundingClientRect().toJSON())"
    )
    return browser.execute_script(script, selector)
