"""report.html, opened from disk in real browsers."""

import shutil

import numpy as np
import pytest
from browsers import PROGRAMS, ReportPage, start_browser
from helpers import read_csv, save_image
from PIL import Image
from selenium.webdriver import ActionChains, Keys
from stored_results import write_results

from custom_nets.types import RetinalImage
from retina_vessels import segment
from retina_vessels.measurement.registry import COLUMNS
from retina_vessels.results.analysis import Drawing
from retina_vessels.results.layers import Annotation
from retina_vessels.results.previews import write_previews

ODD_NAME = "<img src=x onerror=alert(1)> #1 100%?.png"
LONG_NAME = "site/baseline_visit/participant_00003_R.jpg"
LONG_MESSAGE = "the file is not an image in a known format, and this sentence is long"
ROWS = [
    {"file": "22_A.jpg", "quality_score": 0.5, "vessel_density": 0.085564518, "crae_px": 20.0},
    {"file": "2_A.jpg", "quality_score": 0.9, "vessel_density": 0.1, "crae_px": 30.0},
    {"file": "book.jpg", "quality_score": 0.7, "vessel_density": 0.12, "crae_px": 21.0, "branch_points": 7},
    {"file": "dark.jpg", "status": "suspect", "message": "too dark", "quality_score": 0.6, "vessel_density": 0.01},
    {"file": "scan.png", "bundle": "pgmamba_rossa", "quality_score": 0.8, "vessel_density": 0.3},
    {"file": LONG_NAME, "status": "failed", "message": f"{LONG_NAME}: {LONG_MESSAGE}", "bundle": None},
]
WORST_FIRST = [LONG_NAME, "dark.jpg", "22_A.jpg", "book.jpg", "scan.png", "2_A.jpg"]


@pytest.fixture(scope="module", params=PROGRAMS)
def browser_page(request, tmp_path_factory):
    download_directory = tmp_path_factory.mktemp("downloads")
    with start_browser(request.param, download_directory) as browser:
        yield ReportPage(browser, download_directory)


@pytest.fixture
def page(browser_page):
    yield browser_page
    assert browser_page.list_errors() == []


@pytest.fixture
def cohort_page(page, tmp_path):
    page.open(write_results(tmp_path, ROWS))
    return page


def open_drawing(page, directory, drawing):
    write_previews(directory / "previews/a.jpg", directory / "previews/a.js", drawing)
    page.open(write_results(directory, [{"file": "a", "preview": "previews/a.jpg", "preview_layers": "previews/a.js"}]))


def get_heading(page, column):
    return page.find(f"th[data-column={column}]")


def get_tinted_fraction(page):
    pixels = page.capture_stage()
    return (pixels[..., 2] - pixels[..., 0] > 60).mean()


def test_headings_and_charts_give_definition_and_unit(cohort_page):
    page = cohort_page
    definition = next(column.definition for column in COLUMNS if column.name == "crae_px")
    expected = f"crae_px: {definition} Unit: px."
    ActionChains(page.browser, 0).move_to_element(get_heading(page, "crae_px")).perform()
    assert get_heading(page, "crae_px").get_attribute("title") == page.get_text("#definition") == expected
    assert expected in page.get_texts("figcaption", "title")
    assert expected in page.get_texts("figure small")
    assert all(len(title.partition(": ")[2]) > 10 for title in page.get_texts("th", "title"))


def test_charts_separate_modalities_and_omit_excluded_and_suspect_images(cohort_page):
    page = cohort_page
    assert page.get_texts("#charts h3") == ["Angiograms", "Photographs"]
    assert {"median 0.3000, n = 1", "median 0.1000 (IQR 0.09278–0.1100), n = 3"} <= {*page.get_texts(".median")}
    page.press_keys(Keys.DOWN, "a", "x")  # accepts 0.01, and excludes 0.0856
    page.wait_until(lambda: "median 0.1000 (IQR 0.05500–0.1100), n = 3" in page.get_texts(".median"))


def test_long_names_and_messages_are_readable(cohort_page):
    page = cohort_page
    assert page.get_texts("tbody tr:nth-child(2) bdi") == ["participant_00003_R.jpg", "site/baseline_visit/"]
    assert page.get_texts(".wrapped")[0] == page.get_text("#message") == LONG_MESSAGE
    for selector in (".path", ".wrapped", "#name", "#message"):
        for content, box in (("scrollWidth", "clientWidth"), ("scrollHeight", "clientHeight")):
            assert page.get_texts(selector, content)[0] <= page.get_texts(selector, box)[0] + 1, selector


def test_clicking_a_lone_bar_lists_its_images(cohort_page):
    cohort_page.click("[title='Photographs, crae_px 30: 1 image']")
    assert cohort_page.get_file_names() == ["2_A.jpg"]
    assert cohort_page.get_text("#name") == "2_A.jpg"
    cohort_page.click("#clear-range")
    assert cohort_page.get_file_names() == WORST_FIRST


def test_status_filters_combine(cohort_page):
    cohort_page.click("button[value=suspect]")
    cohort_page.click("button[value=failed]")
    assert cohort_page.get_file_names() == [LONG_NAME, "dark.jpg"]


def test_search_lists_the_exact_name_first_and_releases_the_keyboard(cohort_page):
    page = cohort_page
    page.press_keys("/", "2_a.jpg", Keys.ENTER, "v")
    assert page.get_file_names() == ["2_A.jpg", "22_A.jpg"]
    assert page.get_text("#name") == "2_A.jpg"
    assert page.get_texts("#search", "value") == ["2_a.jpg"]
    assert page.get_texts("#show-layers", "checked") == [False]
    page.press_keys("/", "ok")
    assert page.get_file_names() == ["book.jpg"]


def test_keyboard_sorts_and_the_state_survives_a_reload(cohort_page):
    page = cohort_page
    page.click("button[value=ok]")
    page.browser.execute_script("arguments[0].focus()", page.find("th[data-column=quality_score] button"))
    page.press_keys(Keys.TAB, Keys.ENTER, Keys.ENTER, Keys.DOWN, "r")
    page.reload()
    assert page.get_file_names() == ["2_A.jpg", "book.jpg", "22_A.jpg", "scan.png"]
    assert get_heading(page, "crae_px").get_attribute("aria-sort") == "descending"
    assert (page.get_text("#name"), page.get_texts("#red-free", "checked")) == ("book.jpg", [True])


def test_values_are_rounded_once(cohort_page):
    assert "0.08556" in cohort_page.get_texts("td.number")


def test_default_columns_fit_the_status_stays_and_the_chooser_adds_columns(cohort_page):
    page = cohort_page
    expected = ["File", "Status", "Quality score", "CRAE (px)", "Vessel density", "Message"]
    assert page.get_texts("th") == expected
    pane, density = page.find("#scroller").rect, get_heading(page, "vessel_density").rect
    assert density["x"] + density["width"] < pane["x"] + pane["width"]
    page.click("#choose-columns")
    page.press_keys("branch")
    page.click("#column-list input")
    page.press_keys(Keys.ESCAPE)
    assert page.get_texts("th") == [*expected[:-1], "Branch points", "Message"]
    assert "median 7, n = 1" in page.get_texts(".median")
    status_box = get_heading(page, "status").rect
    assert page.browser.execute_script("scroller.scrollLeft = 1e4; return scroller.scrollLeft") > 100
    assert get_heading(page, "status").rect["x"] == pytest.approx(status_box["x"], abs=1)


def test_review_survives_a_reload_and_yields_to_a_later_run(cohort_page, tmp_path):
    page = cohort_page
    assert page.get_file_names() == WORST_FIRST
    page.press_keys(Keys.DOWN, "x", "a", "x", Keys.UP, "u")
    page.reload()
    assert page.get_text("#name") == "book.jpg"
    decisions = {row["file"]: row["review_decision"] for row in read_csv(page.export_review())}
    assert decisions == dict.fromkeys(WORST_FIRST, "") | {"dark.jpg": "excluded", "22_A.jpg": "accepted"}

    write_results(tmp_path, ROWS, {"dark.jpg": "accepted"})
    page.reload()
    assert page.get_texts("#decision-filters button") == ["4 unreviewed", "2 accepted", "0 excluded"]
    page.open(write_results(tmp_path / "another_cohort", ROWS))
    assert page.get_texts("#decision-filters button")[0] == "6 unreviewed"


def test_each_layer_has_its_own_switch(page, tmp_path):
    """Each layer is drawn in its own column of a square image."""
    y, x = np.indices((500, 500))
    boxes = [(abs(y - 200) < 50) & (abs(x - 25 - 50 * index) < 15) for index in range(10)]
    structures = {"vessel": 0, "artery": 1, "capillary": 2, "disc": 3, "faz": 7, "ungradable": 8}
    annotations = [
        Annotation(layer, (255, 255, 255), [np.array([[25 + 50 * index, 150], [25 + 50 * index, 250]])])
        for layer, index in {"fovea": 4, "zones": 5, "etdrs": 6, "equivalents": 9}.items()
    ]
    masks = {name: boxes[index] for name, index in structures.items()}
    open_drawing(page, tmp_path, Drawing(None, x >= 0, masks, annotations))

    def list_drawn_indices():
        pixels = page.capture_stage().max(2)
        side = min(pixels.shape)
        top, left = (np.array(pixels.shape) - side) // 2
        band = pixels[top + side // 4 : top + side * 3 // 5, left : left + side]
        return [index for index, part in enumerate(np.array_split(band, 10, 1)) if part.max() > 40]

    assert list_drawn_indices() == list(range(10))
    for keys, expected in (("13579", [1, 3, 5, 7, 9]), ("1234", [0, 2, 5, 7, 9]), ("3478", [0, 3, 5, 6, 9])):
        page.press_keys(keys)
        assert list_drawn_indices() == expected
    page.press_keys("v")
    assert list_drawn_indices() == []


def test_zoom_resolves_single_pixels_and_persists_and_red_free_shows_green(page, tmp_path):
    pixels = np.zeros((2000, 3000, 3), np.uint8)
    pixels[..., 0] = 200
    pixels[:, ::2, 1] = 150
    open_drawing(page, tmp_path, Drawing(RetinalImage(pixels), np.ones(pixels.shape[:2], bool), {}))
    page.wait_for_image()
    width = page.find("#stage").rect["width"]
    page.press_keys("f", "v", "r", "+++", Keys.DOWN)
    assert page.find("#stage").rect["width"] > 1.9 * width
    page.reload()
    screen = page.capture_stage()
    line = screen[100, 50:-50]
    assert np.ptp(line, axis=1).max() <= 2  # grey
    scale = 8 * min(screen.shape[0] / 2000, screen.shape[1] / 3000)
    stripe_count = np.count_nonzero(np.diff(line[:, 1] > line[:, 1].mean())) / 2
    assert stripe_count == pytest.approx(len(line) / scale / 2, rel=0.03)


def test_preview_from_release_0_1_0_is_displayed(page, tmp_path):
    save_image(tmp_path / "a.jpg", np.zeros((50, 50), np.uint8))
    Image.new("RGBA", (50, 50), "cyan").save(tmp_path / "a.png")
    page.open(write_results(tmp_path, [{"file": "a", "preview": "a.jpg", "preview_vessels": "a.png"}]))
    assert get_tinted_fraction(page) > 0.5


def test_ten_thousand_rows_sort_scroll_and_step_through_the_rows_in_view(page, tmp_path):
    densities = np.random.default_rng(0).permutation(10_000).tolist()
    rows = [{"file": f"{index}.png", "vessel_density": value} for index, value in enumerate(densities)]
    rows[7]["file"] = "</script>"
    names = [row["file"] for row in sorted(rows, key=lambda row: row["vessel_density"])]
    page.open(write_results(tmp_path, rows))
    assert len(page.get_file_names()) < 50
    assert page.get_text(".median") == "median 5,000 (IQR 2,500–7,499), n = 10,000"
    get_heading(page, "vessel_density").click()
    page.press_keys(Keys.DOWN)
    assert (page.get_file_names()[0], page.get_text("#name")) == (names[0], names[1])
    page.browser.execute_script("scroller.scrollTop = 1e7")
    page.wait_until(lambda: page.get_file_names()[-1] == names[-1])
    page.press_keys(Keys.DOWN)
    assert page.get_text("#name") in names[-30:]
    page.press_keys("/", "999.")
    assert sorted(page.get_file_names()) == sorted(name for name in names if "999." in name)


@pytest.fixture(scope="module")
def segmented_directory(tmp_path_factory, photograph):
    directory = tmp_path_factory.mktemp("segmented")
    save_image(directory / "in" / ODD_NAME, photograph)
    save_image(directory / "in/=左眼.png", photograph[::2, ::2] // 25)
    (directory / "in/empty.png").touch()
    (directory / "cohort.csv").write_text(
        "file,Pixel size (µm),participant,laterality,=note,axial_length_mm\n"
        f'{ODD_NAME},12.3456789012,007,OS,"=A1, ""quoted""\nsecond line",\n=左眼.png,,-1,,é,\nempty.png,20,,,,\n',
        "utf-8",
    )
    segment(directory / "in", directory / "out", table=directory / "cohort.csv")
    return directory


def test_exported_review_replaces_the_table_and_reprocesses_nothing(page, segmented_directory):
    directory = segmented_directory
    out = shutil.copytree(directory / "out", directory / page.browser.name)
    before = read_csv(out / "results.csv")
    preview_times = {path: path.stat().st_mtime_ns for path in out.glob("previews/*.js")}
    page.open(out)
    assert page.get_file_names() == ["empty.png", "=左眼.png", ODD_NAME]
    assert "too dark" in page.get_text("#message")
    page.press_keys("x")
    assert page.get_text("#name") == ODD_NAME
    assert get_tinted_fraction(page) > 0.01
    page.press_keys("a", "v")
    assert get_tinted_fraction(page) == 0

    review = page.export_review()
    assert [row["'=note"] for row in read_csv(review)] == ['\'=A1, "quoted"\nsecond line', "é", ""]
    segment(directory / "in", out, table=review)
    after = read_csv(out / "results.csv")
    assert [row.pop("review_decision") for row in after] == ["accepted", "excluded", ""]
    assert after == before
    assert len(preview_times) == 2
    assert {path: path.stat().st_mtime_ns for path in preview_times} == preview_times

    shutil.rmtree(out / "previews")
    page.reload()
    page.wait_for_image()
    assert "Keep the directory previews beside report.html" in page.get_text("#notice")
