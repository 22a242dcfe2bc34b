"""Who gets in, and what the pages may load."""

import gzip
import re

import httpx2
import pytest

from hestia.interfaces.dashboard.files import BUILT
from hestia.interfaces.http.access import FAILURES_A_MINUTE


@pytest.fixture
def client(owner):
    owner.serve()
    with httpx2.Client(base_url=owner.url, trust_env=False) as client:
        yield client


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_a_link_signs_in_once_and_is_no_token_itself(owner, client):
    code = owner.json("dashboard")["url"].rpartition("/")[2]
    assert client.post("/api/actions/today", headers=bearer(code)).status_code == 401
    token = client.post("/api/sign-in", json={"code": code}).json()["token"]
    assert client.post("/api/sign-in", json={"code": code}).status_code == 401
    assert client.post("/api/sign-in", json={"code": token}).status_code == 401

    statuses = [
        client.get("/api/events", headers=bearer("wrong")).status_code for _ in range(FAILURES_A_MINUTE)
    ]
    assert (statuses[0], statuses[-1]) == (401, 429)
    described = client.get("/api/openapi.json", headers=bearer(token)).json()
    assert (
        "/api/actions/cron.create" in described["paths"]
        and "/api/actions/worker.add" not in described["paths"]
    )


def test_what_took_a_terminal_is_open_only_to_the_default_profiles_browser(owner, client):
    def browser(*who):
        code = owner.json(*who, "dashboard")["url"].rpartition("/")[2]
        return bearer(client.post("/api/sign-in", json={"code": code}).json()["token"])

    owner.run("profile", "create", "coach", "--no-command")
    own = browser()
    made = client.post("/api/actions/token.create", headers=own).json()["token"]
    for lesser in (bearer(made), browser("-p", "coach")):
        for name, arguments in {
            "token.create": {},
            "backup.restore": {"file": "a.zip", "yes": True},
            "backup.fresh": {"role": "vault"},
            "gateway.update": {},
            "gateway.restart": {},
            "gateway.install": {},
            "gateway.scan": {"kind": "wechat", "set": ["nothing=1"]},
            "egress.install": {"python": "no-such-python"},
            "models.login": {"provider": "nous"},
        }.items():
            assert client.post(f"/api/actions/{name}", headers=lesser, json=arguments).status_code == 403, (
                name
            )
    assert client.post("/api/actions/token.create", headers=own | {"Hestia-Profile": "coach"}).is_success
    assert len(owner.json("-p", "coach", "token", "list")) == 2


def test_other_sites_names_and_profiles_are_refused(owner, client):
    owner.run("profile", "create", "coach", "--no-command")
    own, coachs = (bearer(owner.json(*who, "token", "create")["token"]) for who in ((), ("-p", "coach")))

    def status(headers, path="/api/actions/memory.list"):
        return client.post(path, headers=headers).status_code

    assert [status(own | {"Hestia-Profile": "coach"}), status(coachs | {"Hestia-Profile": "default"})] == [
        200,
        403,
    ]
    assert (
        status(own | {"Origin": "http://other.example"}) == status({"Origin": "null"}, "/api/sign-in") == 403
    )
    assert (
        status(own | {"Host": "home.example"})
        == client.get("/", headers={"Host": "home.example"}).status_code
        == 403
    )
    owner.run("config", "set", "server.names", "home.example")
    assert status(own | {"Host": "home.example"}) == status(own | {"Origin": "https://home.example"}) == 200
    assert client.get("/%2e%2e/files.py").status_code == 404


@pytest.mark.skipif(not BUILT.exists(), reason="needs the compiled dashboard")
def test_the_first_load_is_small_and_under_a_strict_policy(client):
    index = client.get("/")
    assert "unsafe" not in index.headers["content-security-policy"]
    names = ["index.html", *re.findall(r'(?:src|href)="\./([^"]+)"', index.text)]
    assert sum(len(gzip.compress((BUILT / name).read_bytes())) for name in names) < 250_000
