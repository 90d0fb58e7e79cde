"""Headless Firefox through geckodriver. Playwright needs commands that Firefox ESR does not have."""

import shutil
from contextlib import contextmanager

from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.jupyterlab import TIMEOUT_MILLISECONDS, TO_PAGE_COORDINATES_SCRIPT

FIREFOX_PATH = shutil.which("firefox-esr") or shutil.which("firefox")
GECKODRIVER_PATH = shutil.which("geckodriver")


@contextmanager
def start_firefox():
    """Yield a Selenium driver, and the list of the uncaught errors and console errors of its pages."""
    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX_PATH
    options.enable_bidi = True
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)  # it can then reach only the server's loopback address
    errors = []

    def record_console_error(message):
        if message.level == "error":
            errors.append(message.text)

    with webdriver.Firefox(options, webdriver.FirefoxService(GECKODRIVER_PATH)) as driver:
        driver.set_window_size(1280, 2000)
        driver.script.add_javascript_error_handler(lambda error: errors.append(error.text))
        driver.script.add_console_message_handler(record_console_error)
        yield driver, errors


def wait_for_element(driver, selector, text=""):
    """Return the first visible element that matches the CSS `selector` and contains `text`."""

    def find_element(_):
        elements = driver.find_elements(By.CSS_SELECTOR, selector)
        return next((element for element in elements if text in element.text and element.is_displayed()), None)

    waiter = WebDriverWait(driver, TIMEOUT_MILLISECONDS / 1000, 0.1, [StaleElementReferenceException])
    return waiter.until(find_element, f"no element {selector!r} with text {text!r}")


def drag_through_points(driver, plot, points):
    """Drag the mouse through `points`, which are in the data coordinates of the element `plot`."""
    driver.execute_script("arguments[0].scrollIntoView({ block: 'nearest' })", plot)
    start_pixel, *further_pixels = driver.execute_script(
        f"return ({TO_PAGE_COORDINATES_SCRIPT})(...arguments)", plot, points
    )
    actions = webdriver.ActionChains(driver, duration=100)
    pointer = actions.w3c_actions.pointer_action
    pointer.move_to_location(*start_pixel).pointer_down()
    for pixel in further_pixels:
        pointer.move_to_location(*pixel)
    pointer.pointer_up()
    actions.perform()
