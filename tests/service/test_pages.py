"""The two pages, in Chromium."""

import os
import re
import shutil
import time
import wave

import pandas as pd
import pytest
from serving import TOKEN, Served

import manyarms as ma
from manyarms import continuous, dueling

pytest.importorskip("fastapi")
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
CHROMIUM = os.environ.get("MANYARMS_TEST_BROWSER") or shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no browser: install chromium")

PHONE = {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True}
MARKUP = "<img src=x onerror=alert(1)> & <b>bold</b>"
OUTPUTS = {
    name: {f"Question {number} {MARKUP}": f"{text} {number}" for number in range(30)}
    for name, text in {
        "alpha": MARKUP,
        "bravo": "Short",
        "charlie": "Long" + "x" * 300 + " y" * 900,
    }.items()
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    (folder / "alpha.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="90" height="60"><rect width="90" '
        'height="60" fill="teal"/><script>alert(1)</script></svg>'
    )
    with wave.open(str(folder / "bravo.wav"), "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", "")), sound.writeframes(bytes(8000))
    votes = [(("a", "b"), 1), (("b", "a"), 0)] * 40
    for name, space, options in (
        ("outputs", dueling.Items(OUTPUTS), {}),
        *((name, dueling.Items(list("abcde")), {}) for name in ("clicks", "offline", "closed")),
        (
            "media",
            dueling.Items({"alpha": folder / "alpha.svg", "bravo": folder / "bravo.wav"}),
            {},
        ),
        ("points", dueling.Points(3), {"horizon": 100}),
        ("decided", dueling.Items(["a", "b"]), {"results": votes}),
        ("prices", continuous.Box({"price": (10, 100), "value": [MARKUP, "pro"]}), {}),
    ):
        ma.Study.create(folder / f"{name}.db", space, **options).close()
    with Served(*sorted(folder.glob("*.db")), "--patience", 20) as served:
        served.study = lambda name: ma.Study.open(folder / f"{name}.db")
        yield served


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with playwright.sync_playwright() as driver:
        expect.set_options(timeout=60_000)
        yield driver.chromium.launch(executable_path=CHROMIUM, args=quiet)


@pytest.fixture
def visit(browser):
    """Opens a page as a new visitor. No page may report an error or open a dialog."""
    contexts, errors = [], []

    def open_page(url, name=None, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("pageerror", errors.append), page.on("dialog", errors.append)
        page.goto(url)
        if name:
            expect(page.get_by_label("Your name")).to_be_focused()
            page.keyboard.type(name + "\n")
        return page

    open_page.errors = errors
    yield open_page
    [context.close() for context in contexts]
    assert errors == []


def ready(page):
    expect(page.locator("#duel[aria-busy=false]")).to_be_visible()
    return page


def eventually(read, wanted):
    for _ in range(1_200):
        if read() == wanted:
            return
        time.sleep(0.05)
    assert read() == wanted


def test_three_vote_at_once_by_keys_clicks_and_taps(site, visit):
    link, study = site.links["outputs"], site.study("outputs")
    ana, ben = visit(link, "Ana"), visit(link, "Ben", color_scheme="dark")
    cy = visit(link, "<i>Cy</i>", **PHONE)
    for turn in range(6):
        ready(ana).keyboard.press(["1", "ArrowRight", "t"][turn % 3])
        ready(ben).get_by_role("button", name=f"Option {turn % 2 + 1} is better").click()
        ready(cy).get_by_role("button", name=["Tie", "Skip"][turn % 2]).tap()
        for page in map(ready, (ana, ben, cy)):
            assert MARKUP in page.locator("#input").inner_text()
            assert MARKUP in page.get_by_role("status").text_content()
            assert not any(name in page.content() for name in OUTPUTS)
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            expect(page.get_by_role("button", name="Undo")).to_be_in_viewport()
            expect(page.get_by_role("heading", name="Option 2")).to_be_in_viewport()
    wanted = {"<i>Cy</i>": [0.5] * 3, "Ana": [1, 0, 0.5] * 2, "Ben": [1, 0] * 3}
    eventually(lambda: study.result_count, 15)
    assert study.history().groupby("voter")["value"].agg(list).to_dict() == wanted
    ana.reload()
    expect(ready(ana).get_by_label("Your name")).to_be_hidden()


def test_a_double_click_counts_once_and_undo_brings_the_pair_back(site, visit):
    page, study = ready(visit(site.links["clicks"], "Ana")), site.study("clicks")
    eventually(lambda: len(study.pending()), 2)
    pair = page.locator(".content").all_inner_texts()
    page.get_by_role("button", name="Option 1 is better").dblclick()
    page.keyboard.press("u")
    assert page.locator(".content").all_inner_texts() == pair
    page.keyboard.press("2")
    eventually(
        lambda: study.history()[["first", "second", "value"]].to_numpy().tolist(), [[*pair, 0]]
    )


def test_a_dropped_connection_loses_no_vote_even_if_the_tab_is_closed(site, visit):
    page, study = ready(visit(site.links["offline"], "Ana")), site.study("offline")
    page.context.set_offline(True)
    page.keyboard.press("1")
    expect(page.get_by_role("alert")).to_contain_text("will be sent")
    context = page.context
    page.close()
    assert study.result_count == 0
    context.set_offline(False)
    context.new_page().goto(site.links["offline"])
    eventually(lambda: study.history()["value"].tolist(), [1])
    visit.errors[:] = [error for error in visit.errors if "ERR_INTERNET" not in error]


def test_a_closed_tab_leaves_no_ticket_open(site, visit):
    page, study = ready(visit(site.links["closed"], "Ana")), site.study("closed")
    assert study.pending()
    page.goto("about:blank")
    eventually(study.pending, [])


def test_images_sounds_and_parameters_are_shown(site, visit):
    page = ready(visit(site.links["media"], "Ana"))
    expect(page.get_by_role("img")).to_have_js_property("naturalWidth", 90)
    expect(page.locator("audio")).to_have_js_property("duration", 1)
    page = ready(visit(site.links["points"], "Ana"))
    expect(page.locator("dt")).to_have_text(["x1", "x2", "x3"] * 2)


def test_the_page_says_when_the_study_is_decided(site, visit):
    page = visit(site.links["decided"], "Ana")
    expect(page.get_by_role("heading", name="This study is decided")).to_be_focused()
    page.get_by_role("button", name="Keep voting").click()
    ready(page)


def test_the_owner_runs_a_study_from_the_page(site, visit):
    page, study = visit(f"{site.address}/?study=prices"), site.study("prices")
    page.get_by_label("The owner's token").fill(TOKEN)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Ask for the next").click()
    page.get_by_label("Result of 1").fill("915")
    page.get_by_role("button", name="Tell 1").click()
    expect(page.get_by_role("button", name="Amend 1")).to_be_visible()
    page.get_by_label("Result of 1").fill("91.5")
    page.get_by_role("button", name="Amend 1").click()
    eventually(lambda: study.history()["value_"].tolist(), [91.5])
    for field, text in zip(page.locator("#observe input").all(), ("40", MARKUP, "70"), strict=True):
        field.fill(text)
    page.get_by_role("button", name="Add the result").click()
    expect(page.locator("#verdict")).to_contain_text("after 2 results")
    expect(page.locator("#history")).to_contain_text(MARKUP)
    expect(page.get_by_role("img")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert pd.read_csv(download.value.path())["value_"].tolist() == [91.5, 70]
    page.get_by_role("button", name="Ask for the next").click()
    expect(page.locator("#pending")).to_contain_text(re.compile(r"= \d+\.\d\d?\b"))
    study.fail(2, MARKUP)
    expect(page.locator("#failures")).to_contain_text(MARKUP, timeout=30_000)


def test_the_owners_link_opens_a_duel_study_and_drops_its_token(site, visit):
    page = visit(f"{site.address}/?study=decided#token={TOKEN}")
    expect(page.locator("#verdict")).to_contain_text("Decided")
    assert TOKEN not in page.url
    link = page.get_by_role("link", name="The voting link")
    expect(link).to_have_js_property("href", site.links["decided"])
