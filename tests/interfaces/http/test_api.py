import httpx2
import pytest


@pytest.fixture
def api(owner):
    owner.serve()
    token = owner.json("token", "create")["token"]
    with httpx2.Client(
        base_url=owner.url, headers={"Authorization": f"Bearer {token}"}, trust_env=False
    ) as client:
        client.token = token
        yield client


def test_the_api_runs_the_same_actions_as_the_command_line(owner, api):
    assert api.post("/api/actions/memory.add", json={"text": "Locker 47"}).status_code == 200
    assert api.post("/api/actions/memory.list", json={}).json() == owner.json("memory", "list")
    arguments = {"schedule": "in 1 hour", "from": "2027-03-10T12:00"}
    assert api.post("/api/actions/cron.preview", json=arguments).json()["next"] == [
        "2027-03-10T13:00:00+01:00"
    ]
    assert "cron.pause" in [action["name"] for action in api.get("/api/actions").json()]


def test_nothing_but_the_health_check_answers_without_a_token(owner, api):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Origin": "http://elsewhere.example"}
    with httpx2.Client(base_url=owner.url, trust_env=False) as stranger:
        assert stranger.get("/healthz").status_code == 200
        refused = [
            stranger.post("/api/actions/memory.list", json={}, headers={"X-Forwarded-For": "127.0.0.1"}),
            stranger.post("/api/actions/memory.list", json={}, headers={"Authorization": "Bearer wrong"}),
            stranger.post(
                "/api/actions/memory.add", content='{"text": "x"}', headers={"Content-Type": "text/plain"}
            ),
            stranger.get("/api/actions", headers=upgrade),
            stranger.get("/v1/models"),
        ]
    assert [response.status_code for response in refused] == [401] * 5
    assert api.get("/api/actions", headers=upgrade).status_code == 403
    assert owner.json("memory") == []


def test_a_token_is_not_stored_and_can_be_revoked(owner, api):
    assert not any(
        api.token.encode() in path.read_bytes() for path in owner.home.rglob("*") if path.is_file()
    )
    owner.run("token", "revoke", owner.json("token", "list")[0]["id"])
    assert api.get("/api/actions").status_code == 401


def test_bad_requests_get_their_own_status_and_cause(api):
    for name, options, status, cause in [
        ("memory.add", {"json": {}}, 400, "text"),
        ("memory.add", {"json": {"text": "x", "caller": "cli"}}, 400, "unknown field"),
        ("memory.add", {"json": [1]}, 400, "JSON object"),
        ("memory.add", {"json": {"text": "x" * 5_000_000}}, 413, "4 MB"),
        ("memory.add", {"content": "{}", "headers": {"Content-Type": "text/plain"}}, 415, "application/json"),
        ("cron.pause", {"json": {"id": "nope"}}, 404, "no job"),
        ("nope", {"json": {}}, 404, "no action"),
        ("terminal", {"json": {"command": "true"}}, 403, "not available"),
        ("token.create", {"json": {}}, 403, "Only a browser"),
    ]:
        response = api.post(f"/api/actions/{name}", **options)
        assert (response.status_code, cause in response.json()["error"]) == (status, True), name
