"""Driving report.html from disk in Chromium or Firefox."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

# The names of each browser's program and of its driver. .ci/run installs them.
PROGRAMS = {
    "chromium": (("chromium", "google-chrome"), "chromedriver"),
    "firefox": (("firefox-esr", "firefox"), "geckodriver"),
}
TIMEOUT_S = 30
RECORD_ERRORS = """
    window.recordedErrors = [];
    addEventListener("error", (event) => recordedErrors.push(event.message));
    addEventListener("unhandledrejection", (event) => recordedErrors.push(String(event.reason)));
"""


def start_browser(name, download_directory):
    """Both paths are explicit, so Selenium downloads nothing."""
    program_names, driver_name = PROGRAMS[name]
    program, driver = next(filter(None, map(shutil.which, program_names)), None), shutil.which(driver_name)
    if not (program and driver):
        pytest.skip(f"needs {program_names[0]} and {driver_name} on the PATH")
    options = webdriver.ChromeOptions() if name == "chromium" else webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("--headless")
    if name == "chromium":
        options.add_argument("--no-sandbox")  # its sandbox refuses to run as root, as in CI
        options.add_experimental_option("prefs", {"download.default_directory": str(download_directory)})
        browser = webdriver.Chrome(options, webdriver.ChromeService(driver))
    else:
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(download_directory))
        options.set_preference("browser.download.alwaysOpenPanel", False)
        browser = webdriver.Firefox(options, webdriver.FirefoxService(driver))
    browser.set_window_size(1400, 1000)
    return browser


class ReportPage:
    def __init__(self, browser, download_directory):
        self.browser = browser
        self.download_directory = download_directory

    def open(self, directory):
        self.browser.get((directory / "report.html").as_uri())
        self.browser.execute_script(RECORD_ERRORS)

    def reload(self):
        assert self.list_errors() == []
        self.browser.refresh()
        self.browser.execute_script(RECORD_ERRORS)

    def list_errors(self):
        """Script errors, and requests for anything but local files."""
        errors, urls = self.browser.execute_script(
            "return [recordedErrors, performance.getEntriesByType('resource').map(({ name }) => name)]"
        )
        return errors + [url for url in urls if not url.startswith(("file:", "data:", "blob:"))]

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def click(self, selector):
        self.find(selector).click()

    def get_texts(self, selector, attribute="textContent"):
        script = "return [...document.querySelectorAll(arguments[0])].map((element) => element[arguments[1]])"
        return self.browser.execute_script(script, selector, attribute)

    def get_text(self, selector):
        (text,) = self.get_texts(selector)
        return text

    def get_file_names(self):
        return self.get_texts("tbody td:first-child", "title")

    def press_keys(self, *keys):
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def wait_until(self, predicate):
        WebDriverWait(self.browser, TIMEOUT_S, 0.05).until(lambda _: predicate())

    def wait_for_image(self):
        self.wait_until(lambda: self.get_texts("#stage", "ariaBusy") == ["false"])

    def capture_stage(self):
        """The viewer's pixels, as (height, width, RGB)."""
        self.wait_for_image()
        return np.array(Image.open(io.BytesIO(self.find("#stage").screenshot_as_png)).convert("RGB")).astype(int)

    def export_review(self):
        path = self.download_directory / "review.csv"
        path.unlink(missing_ok=True)
        self.click("#export")
        self.wait_until(lambda: list(self.download_directory.iterdir()) == [path] and path.stat().st_size)
        return path
