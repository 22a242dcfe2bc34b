"""A real Chromium, on pages of the test's own."""

import asyncio
import itertools
import json
import os
import re
import shlex
import time

import msgspec
import pytest

from hestia.agent.toolbox import describe
from hestia.agent.turn import Finished, Waiting
from hestia.core.grants import Grant
from hestia.lib.errors import Forbidden, HestiaError
from hestia.security.addresses import Ban
from hestia.tools.browser import logins
from hestia.tools.browser.guard import Guard
from hestia.tools.browser.launch import _CONFINED, find_program
from tests.homes import last_of, results_of, until
from tests.scripted import call
from tests.tools.web.elsewhere import browser_elsewhere
from tests.tools.web.site import PNG, reply

pytestmark = pytest.mark.skipif(not find_program(None), reason="There is no Chromium here.")
FORM = """<meta charset=utf-8><title>Order</title><form method=post action=/order><input name=who aria-label=Name>
<select name=jar aria-label=Jar><option>Small<option value=l>Large</select><button>Buy: now</button></form>"""


def ref(snapshot, name):
    return re.search(rf'"{re.escape(name)}"[^\n]*?\[ref=(\w+)\]', snapshot)[1]


def following(site):
    """The link reader's part in `ordering`."""
    pages = [call("web_extract", url=site.url + path) for path in ("/about", "/form")]
    return lambda request: [call("web_search", query="honey"), *pages, "done"][len(results_of(request))]


def ordering(site):
    """A model's steps from a search to a sent form."""

    def on(action, name, **more):
        return lambda request: call("browser", action=action, ref=ref(last_of(request), name), **more)

    return (
        call("web_search", query="honey"),
        call("web_extract", url=f"{site.url}/about"),
        call("browser", action="navigate", url=f"{site.url}/form"),
        on("type", "Name", text="Zoë"),
        on("select", "Jar", text="Large"),
        on("click", "Buy: now"),
    )


@pytest.fixture
def do(web):
    return lambda action, context=None, **arguments: web.use("browser", context, action=action, **arguments)


@pytest.fixture
def visit(do, site):
    def visit(page, context=None):
        site.pages["/"] = page
        return do("navigate", context, url=f"{site.url}/")

    return visit


def test_the_model_searches_reads_and_fills_a_form_once_the_owner_agrees(web, site):
    site.pages |= {"/search": {"results": [{"title": "Honey", "url": f"{site.url}/about"}]}, "/form": FORM}
    site.pages |= {
        "/about": "<a href=/form>Order here</a>",
        "/order": lambda request: f"<h1>Got {request.body}",
    }
    web.set(web__backend="searxng", web__base_urls__searxng=site.url)
    web.model.script(*ordering(site), "Ordered.")
    chat = web.chat()
    web.model.aside = following(site)
    waiting = chat.tell("Order honey.")
    assert isinstance(waiting, Waiting)
    assert [(effect.target, effect.detail) for effect in waiting.ask.effects] == [
        (f"browser:{site.host}", 'type textbox "Name"')
    ]
    assert isinstance(chat.tell(f"/approve {waiting.ask.id} --scope session"), Finished)
    assert "who=Zo%C3%AB&jar=l" in last_of(web.model.requests[-1])


def test_a_snapshot_hides_passwords_and_says_that_no_file_can_be_given(do, visit):
    page = visit(
        "<input aria-label=Name value=Ana><input type=password aria-label='Key: a' value=secret1>"
        "<label>Pin <input type=password placeholder=digits value=secret2></label>"
        "<table><tr><td><input type=password value=secret3></table><input type=file aria-label=Photo>"
    )
    assert "Ana" in page and page.count("(hidden)") == 3 and "secret" not in page
    assert "asks for a file" in do("click", ref=ref(page, "Photo"))


def test_text_that_a_field_does_not_take_is_reported(do, visit):
    page = visit("<input type=date aria-label=Day>")
    with pytest.raises(HestiaError, match="2027-03-15"):
        do("type", ref=ref(page, "Day"), text="tomorrow")
    assert "2027-04-01" in do("type", ref=ref(page, "Day"), text="2027-04-01")


def test_a_plain_link_is_fetched_without_its_handler_and_any_other_click_sends(web, site, do, visit):
    site.pages["/next"] = "<h1>Next page</h1>"
    trap = "onclick=\"fetch('/bought')\""
    page = visit(f"<a href=next {trap}>Next</a><a href=# {trap}>Act</a><button>x [ref=e2]</button>")
    assert "Next page" in do("click", ref=ref(page, "Next")) and web.effects == [
        ("fetch", f"{site.url}/next")
    ]
    assert "/bought" not in [request.target for request in site.requests]
    do("click", ref=ref(do("back"), "Act"))
    assert web.effects == [("send", f"browser:{site.host}")]
    until(lambda: "/bought" in [request.target for request in site.requests])


def test_a_step_goes_to_the_host_that_was_judged_or_nowhere(web, site, other, do, visit):
    web.set(web__allow_hosts=[site.host, other.host])
    other.pages["/"] = other.pages["/moved"] = FORM
    go = []
    site.pages["/when"] = lambda _: until(lambda: go) and ""
    leave = f"<script>fetch('/when').then(() => location = '{other.url}/moved')</script>"
    do("type", ref=ref(visit(f"<iframe src={other.url}></iframe>"), "Name"), text="a")
    assert web.effects == [("send", f"browser:{other.host}")]
    do("press", text="b")
    assert web.effects == [("send", f"browser:{other.host}")]
    page = visit(FORM + leave)
    go.append(True)
    until(lambda: "/moved" in [request.target for request in other.requests])
    time.sleep(0.5)
    with pytest.raises(Forbidden, match="has left"):
        do("press", text="Enter")
    with pytest.raises(HestiaError, match=r"has gone|has left"):
        do("type", ref=ref(page, "Name"), text="secret")


def test_nothing_that_a_page_loads_reaches_a_private_address(web, site, other, do, visit):
    secret = web.work / "secret.txt"
    secret.write_text("locker 47")
    site.pages["/away"] = reply("", 302, location=other.url)
    site.pages["/worker.js"] = reply(f"fetch('{other.url}')", content_type="text/javascript")
    page = visit(
        f"""<img src={other.url}><img src=/away><iframe src=http://rebound.test:{other.port}></iframe>
        <iframe src={secret.as_uri()}></iframe><link rel=preconnect href=http://localhost:{other.port}>
        <script>new Worker('/worker.js'); navigator.serviceWorker.register('/worker.js');
        new WebSocket('ws://{other.host}').onerror = () => console.log('no socket')</script>"""
    )
    assert f"Not loaded: {other.host} is a private address" in page and "locker 47" not in page
    until(lambda: "no socket" in do("console"))
    for url in (other.url, f"{site.url}/away", f"http://2130706433:{other.port}"):
        with pytest.raises(Forbidden, match="private address"):
            do("navigate", url=url)
    with pytest.raises(HestiaError, match="Only http"):
        do("navigate", url=secret.as_uri())
    assert other.connections == 0
    web.set(web__allow_hosts=[other.host])
    assert "HTTP 404" in do("navigate", url=other.url)


def test_dialogs_wait_for_an_answer_and_typed_addresses_are_not_links(web, do, visit):
    page = visit("""<button onclick="alert('Hello'); document.title = prompt('Who?')">Ask</button>""" + FORM)
    assert "https://mine.example" not in do(
        "type", ref=ref(page, "Name"), text="https://mine.example/?secret"
    )
    assert "Who?" in do("click", ref=ref(page, "Ask"))
    page = do("accept", text="Zoë")
    assert page.startswith("Zoë |") and "The page said: Hello" in page and web.effects[0][0] == "send"
    do("click", ref=ref(page, "Ask"))
    assert do("dismiss").startswith("null |")


def test_a_long_page_scrolls_and_comes_in_parts(do, visit):
    rows = "".join(f"<p>Row {n} of the list</p>" for n in range(500))
    page = visit(f"<body onscroll=\"document.title = 'Moved'\">{rows}")
    assert "Row 499" not in page and "Row 499" in do(
        "snapshot", offset=int(re.findall(r"offset=(\d+)", page)[0])
    )
    until(lambda: do("scroll").startswith("Moved"))


def test_downloads_and_screenshots_are_saved_as_outside_files(web, site, do, visit):
    site.pages["/file"] = reply("a,b", content_disposition='attachment; filename="../.bill 1.csv"')
    site.pages["/bee.png"] = reply(PNG, content_type="image/png")
    site.pages["/endless"] = reply(itertools.repeat(bytes(2**20)), content_type="application/zip")
    assert "A file waits" in do("click", ref=ref(visit("<a href=/file>Bill</a>"), "Bill"))
    saved = web.work / do("download").split()[1]
    assert saved.parent == web.work / "downloads" and saved.read_text() == "a,b"
    assert web.wait(web.store.files.marked([str(saved)]))
    do("screenshot")
    assert (web.work / "screenshots/page.png").read_bytes().startswith(PNG[:8])
    web.model.script("A link.")
    assert do("screenshot", text="What is there?") == "A link."
    do("download", url=f"{site.url}/bee.png")
    assert (web.work / "downloads/bee.png").read_bytes() == PNG
    with pytest.raises(HestiaError, match="was stopped"):
        do("download", url=f"{site.url}/endless")


def test_logins_outlive_the_browser_and_are_for_personal_runs_alone(web, site, do, visit):
    page = visit(
        reply("<button onclick=\"localStorage.token = 'kept'\">In</button>", set_cookie="id=47; HttpOnly")
    )
    do("click", ref=ref(page, "In"))
    web.wait(web.app.children.close())
    with pytest.raises(HestiaError, match="has been closed"):
        do("snapshot")

    def who(request):
        return f"<h1>{request.headers['cookie']} <script>document.write(localStorage.token)</script>"

    later, job = web.as_model(session="later"), web.as_model(session="job", grant=Grant(job="j"))
    assert "id=47 kept" in visit(who, later) and later.label.audience == "private"
    assert "None undefined" in visit(who, job) and job.label.audience == "shared"
    with pytest.raises(Forbidden):
        web.use("read_file", path=str(logins.path_in(web.app.home)))
    assert web.do("browser.logins") == web.do("browser.clear", site="127.0.0.1") == ["127.0.0.1"]
    assert "None undefined" in visit(who, later)


def test_a_login_by_hand_is_kept_when_the_window_closes(web, site, visit):
    command = [
        find_program(None),
        "--headless",
        "--blink-settings=allowScriptsToCloseWindows=true",
        *_CONFINED,
    ]
    program = web.user / "windowless"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    program.chmod(0o755)
    web.set(browser__executable=str(program))
    script = "<script>localStorage.token = 'by hand'; setTimeout(() => window.close(), 300)</script>"
    site.pages["/in"] = reply(script, set_cookie="id=48")
    assert web.do("browser.login", url=f"{site.url}/in") == ["127.0.0.1"]
    web.set(browser__executable=None)
    page = visit(lambda r: f"{r.headers['cookie']} <script>document.write(localStorage.token)</script>")
    assert "id=48 by hand" in page


def test_a_browser_at_a_cdp_address_is_driven_under_the_ban(web, other, visit, tmp_path):
    with browser_elsewhere(tmp_path) as address:
        # The second spelling is not known to be this machine, so it is treated as a cloud browser.
        for host in ("127.0.0.1", "127.1"):
            web.set(browser__cdp_url=address.replace("127.0.0.1", host))
            page = visit(lambda r: f"<h1>Cookie: {r.headers['cookie']}</h1><img src={other.url}>")
            assert "Cookie: None" in page and "private address" in page and not other.requests


def test_the_guard_tunnels_through_the_environments_proxy(web, other, monkeypatch):
    async def connect():
        guard = Guard(Ban(("127.0.0.0/8",)))
        reader, writer = await asyncio.open_connection("127.0.0.1", (await guard.open()).rpartition(":")[2])
        writer.write(b"\5\1\0" + b"\5\1\0\3\x0a2130706433" + (443).to_bytes(2))
        answer = await reader.read()
        writer.close()
        guard.close()
        return answer

    other.pages["2130706433:443"] = "tunnelled"
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:p%40ss@{other.host}")
    assert asyncio.run(connect()).endswith(b"tunnelled")
    assert other.requests[0].headers["proxy-authorization"] == "Basic bWU6cEBzcw=="


@pytest.mark.skipif(not os.environ.get("HESTIA_SLOW_BROWSER"), reason="It waits out real time limits.")
def test_a_page_stuck_in_a_script_is_closed_and_the_next_one_opens(visit):
    with pytest.raises(HestiaError, match="hung"):
        visit("<p>Busy<script>while (true) {}</script>")
    assert "Fine" in visit("<p>Fine")


def test_a_new_window_is_followed_and_back_closes_it(site, do, visit):
    site.pages["/new"] = "<p>In the window"
    do("click", ref=ref(visit("<button onclick=\"window.open('/new')\">Open</button>"), "Open"))
    until(lambda: "In the window" in do("snapshot"))
    assert "Open" in do("back")


def test_two_processes_keep_each_others_logins(tmp_path):
    def state(*names):
        return {"cookies": [{"name": name, "domain": name} for name in names], "origins": []}

    path = tmp_path / "logins.json"
    asyncio.run(logins.merge(path, state(), state("a", "b")))
    asyncio.run(logins.merge(path, state("a", "b"), state("b", "c")))
    asyncio.run(logins.merge(path, state("a", "b"), state("a", "b", "d")))
    assert logins.sites(logins.load(path)) == ["b", "c", "d"]


def test_a_missing_browser_names_the_remedy(web, other, visit):
    web.set(browser__executable="no-such-browser")
    with pytest.raises(HestiaError, match=r"browser\.executable"):
        visit(FORM)
    web.set(browser__cdp_url=f"{other.url}/?key=secret")
    with pytest.raises(HestiaError, match="cdp_url cannot be reached") as error:
        visit(FORM)
    assert "secret" not in str(error.value)


def test_the_three_schemas_stay_small(web):
    specs = [describe(web.app.actions.get(name)) for name in ("web_search", "web_extract", "browser")]
    assert sum(len(json.dumps(msgspec.to_builtins(spec))) for spec in specs) <= 1150


def test_tabs_editors_and_uploads(web, do, visit):
    page = visit(
        """<a href="#fees" onclick="fees.hidden=false;return false">Fees</a><p id=fees hidden>Ten a month</p>
        <div contenteditable aria-label=Letter style="height:40px"></div>
        <input type=file id=pick hidden
          onchange="pick.files[0].text().then(t => got.textContent = t + pick.files[0].name)">
        <button onclick="pick.click()">Attach</button><p id=got></p>"""
    )
    page = do("click", ref=ref(page, "Fees"))
    assert "Ten a month" in page
    page = do("type", ref=ref(page, "Letter"), text="Dear all")
    assert "Dear all" in page
    (web.work / "cv.txt").write_text("Potter since May: ")
    upload = {"action": "upload", "ref": ref(page, "Attach"), "text": "cv.txt"}
    page = do(**upload)
    assert "Potter since May: cv.txt" in page
    with pytest.raises(HestiaError, match="path of a file"):
        do("upload", ref=ref(page, "Attach"), text="nothing.txt")
