"""The page, in headless Chromium. A console message or a request to anywhere fails any test here."""

import difflib
import random
import shutil
import threading

import pytest
from coevo.analysis.report import page as report_page
from playwright.sync_api import expect, sync_playwright
from support import DISC, POINT, TASK, fenced, run_task, varied

import coevo

HOSTILE = "</script><img src=x onerror=\"document.title='run'\"><!--<script> {{ 7 * 7 }} \u2028 &amp; é"


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("the report's tests need chromium on PATH")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def visit(browser):
    page, trouble = browser.new_page(viewport={"width": 1400, "height": 900}), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("request", lambda r: r.is_navigation_request() or r.url.startswith("data:") or trouble.append(r.url))
    expect.set_options(timeout=30_000)

    def open(path):
        page.goto(path.as_uri())
        return page

    yield open
    page.close()
    assert trouble == []


def click(page, selector, heading):
    page.locator(selector).last.click()
    expect(page.locator("#detail h2")).to_contain_text(heading)


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_cell_and_point_of_a_game_show_programs_and_an_episode(played, visit):
    page, game = visit(played.path / "report.html"), played.game
    assert texts(page, "[data-cell]") == [f"{rate:.2f}" for rate in played.payoff.ravel()]
    for row, policy in enumerate(game["policies"]):
        for column, environment in enumerate(game["environments"]):
            page.locator(f'[data-cell="{row} {column}"]').click()
            expect(page.locator("#detail h3")).to_have_text([policy, environment])
            assert texts(page, "#detail .source") == [played.program(id)["source"] for id in (policy, environment)]
            assert page.locator(".episode").evaluate("image => image.decode().then(() => image.naturalWidth)") >= 200
    for role in ("policy", "environment"):
        point = page.locator(f'.front[data-role="{role}"] .point.best').last
        id = point.get_attribute("data-program")
        point.click()
        expect(page.locator("#detail h2")).to_contain_text(id)
        assert id in [program["id"] for program in played.front]
        assert page.locator(".episode").count() == 1
        assert texts(page, "#detail .reply") == [call["reply"] for call in played.transcripts(id)[id]]


@pytest.mark.slow
def test_task_shows_prompt_reply_diff_and_books_and_all_text_stays_text(tmp_path, server, visit):
    def script(request):
        if request["seed"] % 5 == 0:
            return fenced(f"def point():\n    raise ValueError({HOSTILE[:40]!r})\n")
        return HOSTILE + "\n" + varied(request).replace("def point", f"# {HOSTILE}\ndef point")

    server.script = script
    prices = {"model.prices": {"input": 1000, "output": 0}, "output.report": True, "search.generations": 5}
    run = run_task(tmp_path, POINT, DISC, set=TASK | prices, server=server, description=HOSTILE)
    page = visit(run.path / "report.html")
    id = page.locator(".point.best").last.get_attribute("data-program")
    click(page, ".point.best", id)
    program, [call] = run.program(id), run.transcripts(id)[id]
    assert HOSTILE in program["source"]
    assert [texts(page, f"#detail .{kind}") for kind in ("source", "prompt", "reply")] == [
        [program["source"]],
        [call["prompt"]],
        [call["reply"]],
    ]
    assert (page.title().startswith("task"), page.locator("img[src=x]").count(), page.locator("script").count()) == (
        True,
        0,
        2,
    )
    parent = program["parents"][0] if program["parents"] else None
    if parent:
        click(page, f'#detail [data-program="{parent}"]', parent)

    reasons = [row.split("\t") for row in page.locator("#rejections + table tr").all_inner_texts()[1:]]
    assert sum(int(row[1]) for row in reasons) == sum(not p["valid"] for p in run.programs)
    assert any(HOSTILE[:40] in row[0] for row in reasons)
    click(page, "#rejections + table button", "program-")
    expect(page.locator("#detail .notice")).to_contain_text("Rejected: ")
    books = {row.split("\t")[0]: row.split("\t") for row in page.locator("#returns ~ .scroll tr").all_inner_texts()}
    spent = [str(run.usage["calls"]), f"{run.usage['tokens']:,}", f"{run.usage['usd']:.4g}"]
    assert books["scripted-1"][-3:] == spent
    assert int(books["repair"][1]) == sum(program["operator"] == "repair" for program in run.programs) > 0
    assert spent[1] in page.locator("#spend + table").inner_text()
    page.locator("#filter").fill("rejected unit disc")
    expect(page.locator("#list tr")).to_have_count(sum("unit disc" in (p["reason"] or "") for p in run.programs))


@pytest.mark.slow
def test_diff_is_a_shortest_edit_from_the_parent(stored, visit):
    rng = random.Random(0)
    sources = ["".join(f"{rng.choice('abc')}\n" for _ in range(rng.randint(1, 6))) for _ in range(12)]
    run = stored([(at, -at) for at in range(12)], source=sources.__getitem__)
    page = visit(coevo.report(run)[0])
    for at in range(1, 12):
        click(page, f'.point[data-program="program-{at}-0"]', f"program-{at}-0")
        before, after = sources[at // 2].split(), sources[at].split()
        removed, added = ([line[2:] for line in texts(page, f".diff {tag}")] for tag in ("del", "ins"))
        assert sorted(before + added) == sorted(after + removed)
        assert len(removed + added) <= sum(line[0] in "+-" for line in difflib.ndiff(before, after))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("points", "told", "marks"),
    [
        ([], "Nothing has been proposed", 0),
        ([(1, 1)], "only what the run began with", 1),
        (
            [(0, 0), "too slow", "too slow", "odd"],
            "None of the 3 proposals was valid. The commonest reason: too slow",
            1,
        ),
        ([(1, 1), (1, 1), (1.7e308, -1.7e308), (1e-300, 5)], "3 points", 3),
    ],
    ids=["empty", "one point", "all invalid", "huge"],
)
def test_run_with_little_to_show_gives_a_useful_page(stored, visit, points, told, marks):
    page = visit(coevo.report(stored(points, status="failed", facts={"reason": "the <b>server</b> is gone"}))[0])
    assert told in (text := page.locator("main").inner_text())
    assert "This run failed: the <b>server</b> is gone" in text
    assert not {"nan", "NaN", "None", "undefined"} & set(
        text.replace("None of", "").replace("None was", "").replace("None has", "").split()
    )
    assert bool(page.locator(".point.best").count()) == bool(marks)
    for choice in range(3 if marks else 0):
        page.locator(".front select").first.select_option(index=choice)


@pytest.mark.slow
def test_large_run_is_packed_and_cut_to_size_with_the_front_kept(stored, visit, monkeypatch):
    rng = random.Random(0)
    points = [(rng.random(), rng.random()) for _ in range(2999)] + [(2, 2)]
    run = stored(points, tokens=5, source=lambda at: f"# {at} {HOSTILE}\n{rng.randbytes(1000).hex()}\n")
    monkeypatch.setattr(report_page, "MOST_BYTES", 4_000_000)
    [path] = coevo.report(run)
    assert path.stat().st_size < 4_100_000
    page = visit(path)
    assert "this page leaves out the text of" in page.locator("main").inner_text()
    for id, has in (("program-2999-0", ["source", "prompt"]), ("program-1000-0", ["source"]), ("program-2998-0", [])):
        page.locator("#filter").fill(id)
        click(page, "#list button", id)
        assert [kind for kind in ("source", "prompt") if texts(page, f"#detail .{kind}")] == has
        assert texts(page, "#detail .source") == [run.program(id)["source"]] * bool(has)


@pytest.mark.slow
def test_run_is_reported_drawn_and_compared_while_it_goes_on(tmp_path, server, visit):
    seen, once = [], threading.Lock()

    def script(request):
        if len(server.requests) > 14 and once.acquire(blocking=False):
            run = tmp_path / "run"
            seen.extend(
                [*coevo.report(run, out=tmp_path / "midway.html"), coevo.plot(run, formats=["png"]), coevo.compare(run)]
            )
        return varied(request)

    server.script = script
    assert run_task(tmp_path, POINT, DISC, set=TASK | {"search.generations": 4}, server=server).status == "finished"
    assert "still going" in visit(seen[0]).locator("#status").inner_text()
    assert "run is still running." in seen[2]["notes"]


@pytest.mark.slow
def test_page_says_why_it_has_no_episodes(played, visit, tmp_path):
    page = visit(coevo.report(played, out=tmp_path, animate=0)[0])
    click(page, "[data-cell]", "success")
    assert "--animate SECONDS allows more" in page.locator("#detail").inner_text()


def test_game_without_levels_is_reported_in_its_own_words(toy_game, visit):
    page = visit(toy_game.path / "report.html")
    row, column = toy_game.sides[0][0].upper(), toy_game.sides[-1][0].upper()
    assert texts(page, "[data-cell]") == [f"{payoff:z.2f}" for payoff in toy_game.payoff.ravel()]
    click(page, "[data-cell='0 0']", f"{row}0 against {column}0: payoff {toy_game.payoff[0, 0]:.2f}")
    expect(page.locator("#detail figcaption")).to_contain_text(f"scored {toy_game.payoff[0, 0]:.2f}")
    for words in ("success", "policy", "environment", "level", "steps", "pictures"):
        assert words not in page.locator("body").inner_text().lower()
    click(page, ".matrix [data-program]", toy_game.game["policies"][-1])
