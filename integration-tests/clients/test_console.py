"""The console, in headless Chromium."""

import csv
import io
import random
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Page, expect

from .server import BINARY, ENVIRONMENT, FULL, PATIENCE, READ, Server, running, serve, wait_for

HOSTILE = "<img src=x onerror=alert(1)>"

DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""

# A flash is over in a second, which a busy machine may sleep through.
RECORD_FLASHES = """() => {
    window.flashes = new Set();
    new MutationObserver(() => {
        for (const kind of ["rose", "fell", "came", "went"])
            for (const cell of document.querySelectorAll(`.grid .${kind}`))
                flashes.add(`${kind} ${cell.textContent}`);
    }).observe(document.body, { subtree: true, childList: true, attributes: true });
}"""

RECORD_FRAMES = """() => {
    window.drawn = new Set();
    const note = () => {
        drawn.add(document.querySelector("output")?.textContent ?? "");
        requestAnimationFrame(note);
    };
    note();
}"""

COLOURED_PIXELS = """(canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((red, at) => at % 4 === 0 && red > data[at + 2] + 150).length;
}"""


def visit(page: Page, server: Server, name: str, **settings: str) -> None:
    page.goto(f"{server.url}/#/{name}?{urlencode(settings)}")


def run(page: Page, sql: str) -> None:
    page.get_by_role("textbox", name="SQL").click()
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.insert_text(sql)
    page.keyboard.press("ControlOrMeta+Enter")


def expect_rows(page: Page, rows: list[list[str]]) -> None:
    expect(page.locator(".grid tbody td")).to_have_text([cell for row in rows for cell in row])


def test_a_dropped_file_is_loaded_and_explored(page: Page, tmp_path: Path) -> None:
    pick = random.Random(1).choice
    visits = [(pick("123"), f"{pick(range(90)):03}", pick(["NO", "O'S", "DE"])) for _ in range(300)]
    text = "day;user_id;country\n" + "".join(f"2026-03-0{d};{u};{c}\n" for d, u, c in visits)
    with serve(tmp_path) as server:
        page.goto(server.url)
        expect(page.get_by_text("There are no tables yet")).to_be_visible()
        page.evaluate(DROP, ["My Visits.csv", text])
        page.get_by_role("button", name="Load", exact=True).click()
        expect(page.get_by_text("Loaded 300 rows into my_visits")).to_be_visible()
        page.get_by_role("link", name="Explore it").click()

        page.get_by_label("Breakdown").select_option("country")
        page.get_by_role("button", name="Add filter").click()
        page.get_by_label("Filter test").select_option("is not")
        page.get_by_label("Filter value").fill("O'S")
        page.keyboard.press("Enter")
        expect(page.locator("pre")).to_contain_text("IS DISTINCT FROM 'O''S'")
        page.reload()
        users = defaultdict(set)
        for day, user, country in visits:
            if country != "O'S":
                users[day, country].add(user)
        groups = sorted(users, key=lambda it: (-int(it[0]), -len(users[it]), it[1]))
        expect_rows(page, [[f"2026-03-0{d}", c, str(len(users[d, c]))] for d, c in groups])
        expect(page.locator(".total b")).to_have_text(str(len(set().union(*users.values()))))
        chart = page.get_by_role("img", name="Chart of DE, NO")
        assert wait_for("the second, orange line", lambda: chart.evaluate(COLOURED_PIXELS)) > 0

        page.get_by_role("link", name="Retention").click()
        first, second, third = (users[day, "NO"] | users[day, "DE"] for day in "123")
        shares = [f"{100 * len(first & later) / len(first):.1f}%" for later in (second, third)]
        cohort = page.get_by_role("table", name="Retention").locator("tbody tr").first
        expect(cohort.locator("td")).to_have_text([str(len(first)), *shares])

        page.get_by_role("link", name="Tables").click()
        expect(page.get_by_role("row", name=re.compile("^user_id key TEXT"))).to_be_visible()
        page.get_by_role("link", name="Cluster").click()
        expect(page.locator(".shards > *")).to_have_count(64)
        expect(page.get_by_role("cell", name="leader")).to_be_visible()


def test_a_bad_file_says_why_and_can_be_tried_again(page: Page, server: Server) -> None:
    visit(page, server, "load")
    path = server.folder / "dates.csv"
    path.write_text("date,user_id\n01/02/2026,a\n")
    page.locator("input[type=file]").set_input_files(path)
    page.get_by_role("button", name="Load", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("--date-format")
    page.get_by_label("Date format").fill("day-first")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Loaded 1 row")).to_be_visible()
    assert server.sql("SELECT * FROM dates") == [["2026-02-01", "a"]]


def test_live_cells_flash_and_rows_come_and_go(page: Page, server: Server) -> None:
    server.sql(
        "CREATE TABLE l (id TEXT, g TEXT) WITH (key = 'id'); INSERT INTO l VALUES ('a', 'x')"
    )
    visit(page, server, "explore", table="l", by="g")
    page.get_by_role("switch", name="Live").click()
    expect(page.get_by_text("1 row, live")).to_be_visible()
    page.evaluate(RECORD_FLASHES)
    for write, rows, flash in [
        ("INSERT INTO l VALUES ('a', 'x'), ('b', 'x')", [["x", "2"]], "rose 2"),
        (
            "INSERT INTO l VALUES ('a', 'y'), ('b', 'y'), ('c', 'y')",
            [["y", "3"], ["x", "2"]],
            "came y",
        ),
        ("DELETE FROM l WHERE g = 'y' AND id <> 'c'", [["x", "2"], ["y", "1"]], "fell 1"),
        ("DELETE FROM l WHERE g = 'x'", [["y", "1"]], "went x2"),
    ]:
        server.sql(write)
        expect_rows(page, rows)
        assert flash in page.evaluate("[...flashes]")
    expect(page.locator(".total b")).to_have_text("1")

    visit(page, server, "sql")
    run(page, "INSERT INTO l VALUES ('d', 'y')")
    expect(page.get_by_text("Inserted 1 row")).to_be_visible()
    page.get_by_role("switch", name="Live").click()
    run(page, "SELECT g FROM l")
    expect(page.get_by_text("2 rows, live")).to_be_visible()
    server.sql("INSERT INTO l VALUES ('e', 'y')")
    expect_rows(page, [["y"]] * 3)
    server.sql("DELETE FROM l WHERE id = 'c'")
    expect_rows(page, [["y"]] * 2)
    server.sql("DROP TABLE l")
    expect(page.get_by_role("alert")).to_be_visible()


def test_a_jobs_progress_is_shown(page: Page, server: Server) -> None:
    visit(page, server, "jobs")
    command = [BINARY, "load", "slow", "-", "--server", server.url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=ENVIRONMENT) as load:
        assert load.stdin
        load.stdin.write(b"user_id,note\n")
        load.stdin.writelines(b"u%d,%s\n" % (number, b"x" * 200) for number in range(100_000))
        load.stdin.flush()
        job = page.get_by_role("row").filter(has_text="loadslow")
        expect(job).to_contain_text(re.compile(r"running[\d,]+ rows"))
        expect(job.get_by_role("progressbar")).to_be_visible()
        load.stdin.close()
        expect(job).to_contain_text("done100,000 rows")
        assert load.wait(PATIENCE) == 0


def test_the_editor_marks_errors_and_shows_plans(page: Page, server: Server) -> None:
    server.sql("CREATE TABLE e (visitor TEXT) WITH (key = 'visitor'); INSERT INTO e VALUES ('a')")
    visit(page, server, "sql", sql="DROP TABLE e")
    expect(page.get_by_role("textbox", name="SQL")).to_have_text("DROP TABLE e")
    for sql, culprit in [
        ("SELECT ';';\nSELECT 1,\n  vistor FROM e", "vistor"),
        ("SELECT 1; -- a;\nSELECT '😀' FROM e WHERE 1 = 1 oops;", "oops"),
    ]:
        run(page, sql)
        expect(page.locator(".cm-lintRange-error")).to_have_text(culprit)
        expect(page.get_by_role("alert")).to_contain_text(culprit)
    run(page, "SELECT count(DISTINCT visitor), 9007199254740993 FROM e")
    expect_rows(page, [["1", "9007199254740993"]])
    expect(page.get_by_role("status")).to_have_text(re.compile(r"1 row in [\d.]+ m?s"))
    page.get_by_role("button", name="Plan").click()
    expect(page.locator("pre")).to_contain_text("Scan 1: e")


def test_hostile_text_stays_text(page: Page, server: Server) -> None:
    values = [HOSTILE, "\x1b[2J\u202e", "=1+1", " @SUM(A1)", "-2+3", "\t=1", "a;=1", 'a"b']
    rows = ", ".join(f"('{value}', -{number})" for number, value in enumerate(values, 1))
    table, column = f'"{HOSTILE}"', f'"={HOSTILE}"'
    server.sql(f"CREATE TABLE {table} ({column} TEXT, n BIGINT) WITH (key = 'n')")
    server.sql(f"INSERT INTO {table} VALUES {rows}")

    visit(page, server, "sql")
    run(page, f"SELECT * FROM {table} ORDER BY n DESC")
    expect(page.get_by_role("columnheader").first).to_have_text(f"={HOSTILE}")
    expect(page.locator(".grid tbody td").first).to_have_text(HOSTILE)
    expect(page.get_by_role("cell", name="\\u001b[2J\\u202e")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    saved = list(csv.reader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    guarded = [*values[:2], "'=1+1", "' @SUM(A1)", "'-2+3", "'\t'=1", "a;'=1", 'a"b']
    assert saved == [[f"'={HOSTILE}", "n"], *([v, f"-{n}"] for n, v in enumerate(guarded, 1))]
    run(page, f"SELECT CAST('{HOSTILE}' AS BIGINT)")
    expect(page.get_by_role("alert")).to_contain_text(HOSTILE)

    injection = {"where": "n", "test": "is", "value": "0 OR true", "period": "1 day' OR '1"}
    visit(page, server, "explore", table=HOSTILE, **injection)
    expect(page.locator("pre")).to_contain_text("""WHERE "n" = '0 OR true'""")
    for name in ["explore", "tables", "jobs"]:
        visit(page, server, name, table=HOSTILE, by=f"={HOSTILE}")
        expect(page.get_by_role("cell", name=HOSTILE, exact=True).first).to_be_visible()
        expect(page.locator("main img")).to_have_count(0)


def test_a_million_rows_do_not_freeze_the_page(page: Page, server: Server) -> None:
    visit(page, server, "sql")
    page.evaluate(RECORD_FRAMES)
    run(page, "SELECT value, 'row ' || value FROM generate_series(1, 1000000)")
    expect(page.get_by_role("status")).to_contain_text("1,000,000 rows in")
    assert sum("so far" in frame for frame in page.evaluate("[...drawn]")) > 1
    assert page.locator(".grid tr").count() < 50
    page.get_by_role("region", name="Result").press("End")
    expect(page.locator(".grid tbody td").last).to_have_text("row 1000000")

    run(page, "SELECT value FROM generate_series(1, 1000000000000)")
    expect(page.get_by_role("status")).to_have_text("Only the first 1,000,000 rows")


def test_the_console_asks_for_a_token(page: Page, secured: Server) -> None:
    visit(page, secured, "load")
    for token, reply in [("wrong", "not valid"), (READ, "This token can only read")]:
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_text(reply)).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Token").fill(FULL)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Drop files here")).to_be_visible()


def test_the_live_demo_keeps_counting(page: Page, tmp_path: Path) -> None:
    with running(tmp_path, "demo", "--live", "--rows=1000") as address:
        hosts: list[str] = []
        page.on("request", lambda request: hosts.append(request.url.split("/")[2]))
        page.goto(address)
        total = page.locator(".total b")
        expect(total).to_have_text(re.compile(r"\d"))
        expect(total).not_to_have_text(total.inner_text())
        assert "token" not in page.url
        assert set(hosts) == {address.split("/")[2]}
    expect(page.get_by_text("Out of date: reconnecting")).to_be_visible()
