"""The page in headless Chromium. Without one these are skipped, unless DIMRED_REQUIRE_BROWSER is set."""

import json
import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from support import WINE, cli, read, written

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


FIGURES = {
    "pca --target cultivar": {"biplot", "outliers", "scree"},
    "fa --k 3 --language ko": {"scree", "biplot"},
    "lda --target cultivar --cv 5": {"scores"},
    "select-k": {"scree", "curves"},
}


@pytest.mark.parametrize("line", FIGURES)
def test_the_page_is_whole_and_alone(browser, line):
    data = read(WINE).rename(columns={"alcohol": HOSTILE}).replace("A", '"><img src=x>').assign(flat=1)
    cli(f"{line} --html page.html", written("a.csv", data)).ok()
    browser.get("about:blank")
    browser.get_log("performance")
    browser.get(address := Path("page.html").resolve().as_uri())

    def found(selector):
        return browser.find_elements("css selector", selector)

    assert {figure.get_attribute("id") for figure in found("figure")} == FIGURES[line]
    assert all(picture.size["height"] > 100 for picture in found("figure > svg"))
    assert found("table td") and not found("script, img")
    text = found("body")[0].text
    assert (HOSTILE in text or line == "select-k") and "flat" in text and f"dimred {line.split()[0]} a.csv" in text
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    assert browser.get_log("browser") == []
    events = (json.loads(entry["message"])["message"] for entry in browser.get_log("performance"))
    requests = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert {url for url in requests if not url.startswith("data:")} == {address}


def test_the_pointer_finds_a_rows_label_over_its_point(browser):
    data = read(WINE).assign(name=[f"<b>wine</b> {row}" for row in range(178)])
    cli("pca --standardize --html page.html --scores s.csv", written("a.csv", data)).ok()
    browser.get(Path("page.html").resolve().as_uri())
    label = browser.execute_script(
        """
        const dots = [...document.querySelectorAll("#biplot use[style*='#0072b2']")];
        const rightmost = dots.reduce((one, other) => (one.x.baseVal.value > other.x.baseVal.value ? one : other));
        rightmost.scrollIntoView({block: "center"});
        const box = rightmost.getBoundingClientRect();
        return document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2).textContent;
        """
    )
    assert label == data["name"][read("s.csv")["PC1"].idxmax()]
