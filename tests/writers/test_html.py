"""The page in headless Chromium. Without one these are skipped, unless DIMRED_REQUIRE_BROWSER is set."""

import json
import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from support import WINE, cli, read, written

from dimred_cli.commands.catalogue import COMMANDS

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
DRIVER = shutil.which("chromedriver")
QUIET = ("quic", "gpu", "dev-shm-usage", "background-networking", "component-update", "sync")
HOSTILE = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def browser():
    if not (BROWSER and DRIVER):
        (pytest.fail if os.environ.get("DIMRED_REQUIRE_BROWSER") else pytest.skip)("Chromium or its driver is absent")
    options = webdriver.ChromeOptions()
    options.binary_location = BROWSER
    # Chromium's sandbox does not start as root, which a container's user often is.
    for flag in [
        "--headless",
        "--no-first-run",
        *(f"--disable-{name}" for name in QUIET),
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        driver.execute_cdp_cmd(
            "Emulation.setDeviceMetricsOverride", {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        )
        yield driver


@pytest.mark.parametrize("line", ["pca --target cultivar", "fa --k 3", "lda --target cultivar --cv 5", "select-k"])
def test_the_page_is_whole_and_alone(browser, line):
    data = read(WINE).rename(columns={"alcohol": HOSTILE}).replace("A", '"><img src=x>').assign(flat=1)
    cli(f"{line} --html page.html", written("a.csv", data)).ok()
    browser.get("about:blank")
    browser.get_log("performance")
    browser.get(address := Path("page.html").resolve().as_uri())

    def found(selector):
        return browser.find_elements("css selector", selector)

    expected = set(COMMANDS[line.split()[0]].catalogue.figures)
    # Associations are drawn unasked only where the report speaks of them.
    if not line.startswith("pca"):
        expected.discard("associations")
    assert {figure.get_attribute("id") for figure in found("figure")} == expected
    assert all(picture.size["height"] > 100 for picture in found("figure > svg"))
    assert found("table td") and not found("script, img")
    text = found("body")[0].text
    assert HOSTILE in text and "constant-column" in text and f"dimred {line.split()[0]} a.csv" in text
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    assert browser.get_log("browser") == []
    events = (json.loads(entry["message"])["message"] for entry in browser.get_log("performance"))
    requests = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert {url for url in requests if not url.startswith("data:")} == {address}
