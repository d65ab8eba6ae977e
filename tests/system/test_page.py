"""The report page, saved, live and as a diff, used in Chromium."""

import re
import shutil
import stat

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from browsing import Page, Shop, collector, shop, start_chromium
from harness import eventually, program
from reporting import write_pprof

HOSTILE = "</script><!--<img src=x onerror=alert(1)>\"'&amp;"
MAIN_ROW = 4  # under the root and the C library's three frames


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as driver:
        yield driver


@pytest.fixture
def page(chromium):
    page = Page(chromium)
    yield page
    complaints = page.complaints()
    chromium.get("about:blank")
    page.complaints()
    assert [line for line in complaints if "ERR_CONNECTION" not in line] == []


def report(box, target, *options):
    path = box.folder / "report.html"
    box.heapwire("report", target, "-o", path, *options)
    return path.as_uri()


def shop_report(box, *run, options=()):
    return report(box, box.record(shop(), run=run).profile, *options)


def foreign_profile(path, stacks):
    """From (names, innermost first; bytes) pairs."""
    return write_pprof(path, [([n.encode() for n in names[::-1]], size) for names, size in stacks])


def test_the_headline_figures_choose_what_the_graph_and_the_table_show(box, page):
    page.open(shop_report(box))
    assert page.text("#name") == "shop" and "exited with status 0" in page.text("#facts")
    assert (page.figure("live"), page.figure("peak")) == ("4.00 MiB", "8.00 MiB")
    assert page.figure("temporary") == "5,001"
    assert page.hover(0, 0.5) == ("all", "8.00 MiB (100%)")
    assert page.sites()[:2] == [("hold_sale", "4.00 MiB"), ("push", "4.00 MiB")]

    page.click("#figure-count")
    assert page.sites()[:2] == [("greet_customers", "5,000"), ("push", "1,024")]
    Select(page.element("#measure")).select_by_visible_text("Live")
    assert page.hover(MAIN_ROW + 1, 0.5) == ("stock_shelves", "3.00 MiB (75%)")
    assert "shop.c:" in page.text("#tip")
    assert page.hover(MAIN_ROW + 1, 0.9) == ("take_order", "1.00 MiB (25%)")
    assert "32–63 B 5,000" in page.text("#size-chart")
    assert "4–8 KiB 1,024" in page.text("#size-chart")


def test_a_graph_that_scrolls_keeps_its_right_edge(box, page):
    trunk = [f"level_{depth}" for depth in range(60)]
    stacks = [([*trunk, "wide", "main"], 995), (["sliver", "main"], 5)]
    page.open(report(box, foreign_profile(box.folder / "deep.pb", stacks)))
    page.evaluate("document.getElementById('flame-window').scrollTo(0, 0)")
    assert page.hover(2, 0.998)[0] == "sliver"


def test_a_site_with_no_symbol_names_its_caller(box, page):
    query = "create table t as select randomblob(99) from generate_series(1, 5000)"
    page.open(report(box, box.record("sqlite3", ":memory:", query).profile))
    assert re.match(r"libsqlite3\S+0x\w+ via sqlite3\w+", page.text("#site-table .fold"))


def test_a_click_zooms_in_and_the_trail_leads_back(box, page):
    page.open(shop_report(box, options=("--by", "live")))
    page.click_frame(MAIN_ROW + 1, 0.9)
    assert page.texts("#crumbs button")[-2:] == ["main", "take_order"]
    assert page.hover(1, 0.1) == ("push", "1.00 MiB (25%)")
    page.click("#crumbs button")
    assert page.hover(0, 0.1)[0] == "all"

    page.click("#bottom-up")
    assert page.hover(1, 0.5) == ("push", "4.00 MiB (100%)")
    assert page.hover(2, 0.9) == ("take_order", "1.00 MiB (25%)")


def test_a_search_marks_frames_and_narrows_the_table(box, page):
    page.open(shop_report(box, options=("--by", "live")))
    unmarked = page.colour(MAIN_ROW + 1, 0.9)
    page.element("#search").send_keys(" TAKE_or")
    assert page.text("#flame-found") == "1.00 MiB (25%) in matching stacks"
    assert page.sites() == [("push", "1.00 MiB")]
    marked, other = page.colour(MAIN_ROW + 1, 0.9), page.colour(MAIN_ROW + 1, 0.5)
    assert unmarked != marked != other == page.colour(0, 0.5)

    page.click("#only-matches")
    assert page.hover(MAIN_ROW + 1, 0.1)[0] == "take_order"
    page.driver.refresh()
    assert page.sites() == [("push", "1.00 MiB")]
    page.element("#search").send_keys("nothing")
    assert page.text("#flame-found") == "No match"


def test_sites_sort_by_any_column_and_unfold_into_stacks(box, page):
    page.open(shop_report(box))
    page.click("[data-key='sort temporary']")
    assert page.sites() == [("greet_customers", "5,000"), ("hold_sale", "1")]
    page.click("[data-key='sort temporary']")
    assert page.sites() == [("hold_sale", "1"), ("greet_customers", "5,000")]
    page.click("[data-key='sort name']")
    names = [name for name, _ in page.sites()]
    assert len(names) >= 4 and names == sorted(names)

    page.click("[data-key='sort live']")
    page.click("#site-table .fold")
    assert page.texts(".traces b") == ["3.00 MiB", "1.00 MiB"]
    assert page.texts(".trace .name")[:3] == ["push", "stock_shelves", "main"]
    page.click("#site-table .link")
    assert page.hover(0, 0.5)[0] == "push" and page.hover(1, 0.5)[0] == "stock_shelves"


def test_it_works_by_keyboard_alone(box, page):
    page.open(shop_report(box))
    page.press("1", "f", *[Keys.DOWN] * (MAIN_ROW + 1), Keys.RIGHT)
    assert page.text("#flame-current").startswith("take_order · shop.c:")
    page.press(Keys.ENTER)
    assert page.texts("#crumbs button")[-1] == "take_order"
    page.press(Keys.BACKSPACE)
    assert page.texts("#crumbs button")[-1] == "main"

    page.press("/", "shelves", Keys.ENTER)
    assert page.sites() == [("push", "3.00 MiB")]
    page.press(Keys.ESCAPE, Keys.ESCAPE, "b", Keys.DOWN)
    assert page.texts("#crumbs button") == []
    assert page.text("#flame-current").startswith("push")

    while "fold" not in page.evaluate("document.activeElement.className"):
        page.press(Keys.TAB)
    page.press(Keys.ENTER)
    assert page.evaluate("document.activeElement.ariaExpanded") == "true"
    page.press("?")
    assert "Zoom out" in page.text("#help")


def test_it_follows_the_system_theme_and_fits_a_phone(box, page):
    def is_dark():
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (int(background[4:].split(",")[0]) < 128) == (page.colour(0, 0.5)[0] < 128)
        return page.colour(0, 0.5)[0] < 128

    url = shop_report(box, "--leaks")
    page.open(url)
    assert not is_dark()
    page.open(url, width=360, height=640, scheme="dark")
    assert is_dark()
    page.press("t")
    assert not is_dark()
    page.click("#site-table .fold")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.sites()[0] == ("hold_sale", "4.00 MiB")


def test_leaks_and_retainers_come_from_a_saved_scan_or_a_live_one(box, page):
    running = Shop(box)
    for make in (lambda: shop_report(box, "--leaks"), lambda: report(box, running.pid, "--leaks")):
        page.open(make())
        assert page.figure("leaked") == "1000 B"
        assert page.texts("#leak-table .fold .name") == ["lose_receipts"]
        assert "shelves 3.00 MiB" in page.text("#retainer-table")
        page.click("#leak-table .fold")
        assert page.texts("#leak-table .trace .name")[:2] == ["lose_receipts", "help"]
        page.click("#figure-leaked")
        assert page.sites() == [("lose_receipts", "1000 B")]
    assert page.open(shop_report(box)).texts("#leaks, #retainers, #figure-leaked") == []


def test_every_process_and_heap_of_a_run_can_be_chosen(box, page):
    script = f"{shop()}; echo | {shop()}"
    page.open(report(box, box.record("sh", "-c", script).profile))
    assert page.figure("peak") == "8.00 MiB"
    processes = Select(page.element("#process"))
    labels = [option.text for option in processes.options]
    lives = set()
    for label in (label for label in labels if label.startswith("shop")):
        processes.select_by_visible_text(label)
        lives.add(page.figure("live"))
    assert lives == {"4.00 MiB", "5.00 MiB"}
    Select(page.element("#heap")).select_by_visible_text("mmap")
    assert page.sites()[0] == ("main", "2.00 MiB")
    processes.select_by_visible_text(next(label for label in labels if label.startswith("sh ")))
    assert page.text("#name") == "sh"


def test_a_runtime_has_its_heap_its_types_and_its_collector(box, page):
    running = Shop(box, command=[collector()])
    box.heapwire("chunk", running.pid, "HPGC")
    page.open(running.url + "#heap=objects&search=entry")
    assert page.sites() == [("remember", "62.5 KiB")]
    assert page.texts("#site-table .badge") == ["Entry"]
    assert page.texts("#collector-table td")[0] == "semispace"


def test_estimates_are_called_estimates(box, page):
    page.open(shop_report(box, "--sample=4K"))
    assert "estimates" in page.text("#notes")
    assert page.figure("live").startswith("about ") and page.hover(0, 0.5)[1].startswith("about ")


def test_hostile_names_stay_text(box, page):
    stacks = [([HOSTILE, "main"], 2048), (["x" * 5000, "main"], 1024)]
    page.open(report(box, foreign_profile(box.folder / "other.pb", stacks)))
    assert page.hover(2, 0.1)[0] == HOSTILE and f"{HOSTILE}:1" in page.text("#tip")
    assert page.texts("#figures .label") == ["Live"], "the file has no other measure"
    assert page.sites()[1] == ("x" * 1000 + "…", "1.00 KiB")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate("document.images.length + document.scripts.length") == 2

    executable = shutil.copy(shop(), box.folder / "<img src=x>")
    page.open(Shop(box, command=[executable, "<b>\"</script>"]).url)
    assert page.text("#name") == "<img src=x>" and "<b>\"</script>" in page.text("#thread-table")
    assert page.evaluate("document.images.length + document.scripts.length") == 2


def test_the_policy_blocks_any_other_script_and_the_network(box, page):
    page.open(shop_report(box))
    assert page.evaluate("performance.getEntriesByType('resource').length") == 0
    page.evaluate("void (new Image().src = 'http://127.0.0.1:1/')")
    assert "img-src" in eventually(page.complaints)[0]
    injection = "try { document.body.innerHTML = '<p>'; } catch (error) { return error.name; }"
    assert page.driver.execute_script(injection) == "TypeError"
    eventually(page.complaints)


def test_a_live_page_refreshes_and_keeps_zoom_search_and_focus(box, page):
    running = Shop(box)
    page.open(running.url)
    assert page.text("#live") == "Live" and "running" in page.text("#facts")
    assert "live blocks" in page.text("#residency-chart").lower()
    page.press("f", *[Keys.DOWN] * MAIN_ROW, Keys.ENTER, "/", "take")
    page.evaluate("document.querySelector('#site-table .fold').focus()")
    page.press(Keys.ENTER)

    running.order()
    eventually(lambda: page.figure("live") == "5.00 MiB", "the page to refresh")
    assert page.texts("#crumbs button")[-1] == "main"
    assert page.sites() == [("push", "2.00 MiB")]
    assert page.evaluate("document.activeElement.ariaExpanded") == "true"
    page.press(Keys.ESCAPE)
    assert page.texts("#site-table td.grew") == ["+1.00 MiB"]
    eventually(lambda: "Heap 8.00 MiB" in page.text("#timeline-reading"), "the timeline")
    page.element("#timeline-chart").send_keys(Keys.END)
    assert page.text("#timeline-reading").startswith("At ")

    page.press("p")
    assert page.text("#live") == "Paused"
    page.press("p")
    running.close()
    eventually(lambda: page.text("#live") == "Disconnected", "the page to notice the end")
    assert page.figure("live") == "5.00 MiB"


def test_a_diff_shows_what_grew_and_what_shrank_across_builds(box, page):
    rebuilt = program("web/shop.c", "-O1", "-no-pie")
    old, new = box.record(shop()).profile, box.record(rebuilt, input="\n\n").profile
    path = box.folder / "diff.html"
    box.heapwire("diff", old, new, "--by", "live", "-o", path)
    page.open(path.as_uri())
    assert page.figure("live") == "+2.00 MiB"
    assert page.sites() == [("push", "+2.00 MiB")]
    assert "4.00 MiB 6.00 MiB" in page.text("#site-table")
    assert page.hover(MAIN_ROW + 1, 0.5) == ("take_order", "2.00 MiB (100%)")
    page.click("#site-table .fold")
    assert page.texts(".trace .name")[:2] == ["push", "take_order"]
    page.click("[data-key=Shrank]")
    assert page.texts("#flame-empty")

    box.heapwire("diff", new, old, "--by", "live", "-o", path)
    page.open(path.as_uri())
    assert page.sites() == [("push", "−2.00 MiB")]
    assert page.hover(MAIN_ROW + 1, 0.5)[0] == "take_order"


def test_a_large_profile_keeps_its_figures_in_a_bounded_page(box, page):
    profile = box.record(program("web/many_stacks.c"), 200000).profile
    page.open(report(box, profile, "--by", "count"))
    assert (box.folder / "report.html").stat().st_size < 5_000_000
    assert "of 200,000 stacks" in page.text("#flame-omitted")
    assert page.hover(0, 0.5) == ("all", "400,000 (100%)")
    top = box.json("top", profile, "--by", "count")["sites"]
    assert [figure for _, figure in page.sites()[:10]] == [
        f"{site['allocations']:,}" for site in top[:10]
    ]
    assert page.text("#sites-meaning").startswith("256 sites")
    page.click("#bottom-up")
    assert page.hover(0, 0.5) == ("all", "400,000 (100%)")


def test_very_many_long_names_also_fit(box, page):
    stacks = [([f"{number}{'</' * 400}", "main"], 1024) for number in range(10000)]
    stacks.append((["the_big_one", "main"], 1 << 30))
    page.open(report(box, foreign_profile(box.folder / "other.pb", stacks)))
    assert (box.folder / "report.html").stat().st_size < 5_000_000
    assert [name for name, _ in page.sites()[:2]] == ["the_big_one", "[omitted]"]


def test_report_writes_a_private_file_or_says_why_not(box):
    profile = box.record(shop()).profile
    names = [box.heapwire("report", profile).stdout.strip() for _ in range(2)]
    assert names[0] != names[1]
    assert stat.S_IMODE((box.folder / names[0]).stat().st_mode) == 0o600
    text = box.heapwire("report", profile, "-o", "-").stdout
    assert text == (box.folder / names[0]).read_text() and "secret recipe" not in text

    (box.folder / "cut.pb.gz").write_bytes(profile.read_bytes()[:100])
    for arguments in (["cut.pb.gz", "-o", "cut.html"], [profile, "-o", "missing/page.html"]):
        assert len(box.heapwire("report", *arguments, status=1).stderr.splitlines()) == 1
    assert not (box.folder / "cut.html").exists()
