"""Who is let in, and to what."""

import re

import httpx
import pytest

from acm_planner.server.users import add_user, remove_user
from tests.server.servers import Server, refusal

pytest.importorskip("fastapi")

OPEN = {"GET /healthz", "GET /signin", "POST /signin"}
# Each right, and the users who lack it.
LACKING = {
    "any": [],
    "read": ["hook"],
    "submit": ["hook", "auditor", "maria"],
    "approve": ["hook", "auditor", "bot"],
    "signal": ["auditor", "bot", "maria"],
    "steer": ["hook", "auditor", "other-bot"],
}
ROUTES = {
    "any": "GET /v1/me, GET /openapi.json, GET /v1/openapi.json, POST /signout",
    "read": """GET /v1/runs, GET /v1/runs/{id}, GET /v1/runs/{id}/bundle, GET /v1/waits, GET /v1/plans, GET /v1/tools,
        GET /, HEAD /, GET /inbox, HEAD /inbox, GET /runs, HEAD /runs, GET /runs/{id}, HEAD /runs/{id},
        GET /runs/{id}/waits/{ticket}""",
    "submit": "POST /v1/runs, POST /v1/previews, GET /mcp, HEAD /mcp, POST /mcp, DELETE /mcp",
    "approve": """POST /v1/runs/{id}/approve, POST /v1/runs/{id}/reject, POST /v1/runs/{id}/settle,
        POST /v1/runs/{id}/answer, POST /runs/{id}/waits/{ticket}""",
    "signal": "POST /v1/runs/{id}/signal",
    "steer": "POST /v1/runs/{id}/cancel, POST /runs/{id}/cancel, POST /v1/runs/{id}/retry, POST /runs/{id}/retry",
}
RIGHT_OF = {route: right for right, routes in ROUTES.items() for route in re.split(r",\s+", routes)}


def test_each_route_is_listed_here():
    from fastapi.routing import iter_route_contexts

    from acm_planner.server.app import create_app

    routes = iter_route_contexts(create_app(None, None)._app.routes)
    assert {f"{method} {route.path}" for route in routes for method in route.methods} == RIGHT_OF.keys() | OPEN


def test_a_missing_or_wrong_right_is_refused_on_every_route(server):
    run = server.submit(script="refund(order='G1', amount=1)")
    (wait,) = (wait for wait in server.get("/v1/waits")["waits"] if wait["runId"] == run["runId"])
    for route, right in RIGHT_OF.items():
        method, path = route.format(id=run["runId"], ticket=wait["ticket"]).split()
        body = {"task": "preview"} if method in ("POST", "DELETE") else None
        assert server.call(None, method, path, body).status_code == 401, route
        assert server.call(None, method, path, body, {"Cookie": cookie_name(server) + "=made-up"}).status_code == 401
        for user in LACKING[right]:
            assert server.call(user, method, path, body).status_code == 403, (route, user)
    assert (server.get(f"/v1/runs/{run['runId']}")["diagnostics"], server.writes("G1")) == ([], [])
    assert server.call(None, "GET", "/healthz").json() == {"status": "ok"}
    assert server.call(None, "GET", "/no-such-page").status_code == 401


def cookie_name(server):
    return f"acm_session_{httpx.URL(server.url).port}"


def session_of(server, user, **form):
    response = httpx.post(f"{server.url}/signin", data={"token": server.tokens[user], **form}, trust_env=False)
    return {"Cookie": response.headers["set-cookie"].partition(";")[0]}, response


@pytest.mark.parametrize("host", ["shop.example", "localhost.shop.example", "a@localhost", "192.0.2.1", "[", ""])
def test_a_foreign_host_is_refused(server, host):
    assert refusal(server.call("auditor", "GET", "/v1/runs", headers={"Host": host})) == (400, "foreign-host")


def test_another_site_cannot_use_a_session(server):
    run, (cookie, _) = server.submit(script="refund(order='G2', amount=1)"), session_of(server, "maria")
    path = f"/v1/runs/{run['runId']}/approve?wait=30"
    for sender in (
        {"Origin": "https://shop.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Content-Type": "text/plain"},
    ):
        assert refusal(server.call(None, "POST", path, {"task": "preview"}, cookie | sender)) == (403, "cross-site")
    assert not server.writes("G2")
    assert server.call(None, "POST", path, {"task": "preview"}, cookie | {"Origin": server.url}).status_code == 200


def test_a_session_stays_on_this_site_and_ends_with_signing_out(server):
    cookie, response = session_of(server, "maria", back="//shop.example/")
    assert response.headers["location"] == "/inbox"
    assert {"httponly", "samesite=lax"} <= set(response.headers["set-cookie"].lower().split("; "))
    assert server.tokens["maria"] not in response.headers["set-cookie"]
    page = server.call(None, "GET", "/inbox", headers=cookie)
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    server.call(None, "POST", "/signout", headers=cookie | {"Origin": server.url})
    assert server.call(None, "GET", "/inbox", headers=cookie).status_code == 401
    assert "set-cookie" not in server.call(None, "GET", f"/signin?token={server.tokens['maria']}").headers


def test_a_change_of_the_users_file_holds_at_once(server):
    file = server.folder / "users.yaml"
    server.tokens["temp"] = add_user(file, "temp")[1]
    cookie, _ = session_of(server, "temp")
    assert server.get("/v1/me", "temp")["name"] == "temp"
    remove_user(file, "temp")
    assert refusal(server.call("temp", "GET", "/v1/me")) == (401, "bad-token")
    assert server.call(None, "GET", "/v1/me", headers=cookie).status_code == 401


@pytest.mark.parametrize("path", ["/v1/runs", "/signin"])
@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_is_refused(server, path, chunked):
    body = b'{"script": "' + b"#" * 2**20 + b'"}'
    headers = {"Authorization": f"Bearer {server.tokens['bot']}", "Content-Type": "application/json"}
    assert server.http.post(path, content=iter([body]) if chunked else body, headers=headers).status_code == 413


def test_with_no_users_file_one_link_signs_in_and_guessing_is_cut_off(tmp_path):
    with Server(tmp_path).running(users=False) as server:
        token = server.link.partition("token=")[2]
        assert server.call(None, "GET", "/v1/runs").status_code == 401
        assert "<h1>Inbox" in server.http.get(server.link, follow_redirects=True).text
        statuses = [server.call(f"guess-{n}", "GET", "/v1/runs").status_code for n in range(30)]
        assert statuses == [401] * 25 + [429] * 5
        assert server.call(token, "GET", "/v1/runs").status_code == 200
        assert token not in server.log
