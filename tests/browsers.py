"""A headless browser."""

import os
import shutil

import pytest
from selenium import webdriver


@pytest.fixture(scope="session")
def browser():
    if driver := shutil.which("chromedriver"):
        options = webdriver.ChromeOptions()
        for flag in ("--headless=new", "--disable-dev-shm-usage", "--disable-background-networking"):
            options.add_argument(flag)
        if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium has no sandbox for root
            options.add_argument("--no-sandbox")
        opened = webdriver.Chrome(options, webdriver.ChromeService(driver))
    else:
        driver = shutil.which("geckodriver")
        assert driver, "neither chromedriver nor geckodriver is on PATH"
        options = webdriver.FirefoxOptions()
        options.add_argument("-headless")
        opened = webdriver.Firefox(options, webdriver.FirefoxService(driver))
    with opened:
        opened.set_window_size(1200, 900)
        yield opened


def texts(browser, selector):
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
    )
