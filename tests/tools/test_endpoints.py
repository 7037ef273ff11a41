import asyncio
import json
import logging
from urllib.parse import quote, quote_plus

import hypothesis
import pytest
from hypothesis import strategies as st

from acm_runtime import FatalError, RetryableError
from acm_runtime.tools import open_tools
from acm_runtime.tools.failures import CallError
from acm_runtime.tools.secrets import Secrets, redact_environment
from tests.tools.helpers import SECRET, call, contracts, faults, free_port, invoke


def endpoint(url, method="POST", **fields):
    return {"http": {"tool": {"method": method, "url": url, **fields}}}


def test_a_write_sends_its_key_and_the_other_inputs_as_json(api):
    tools = endpoint(api.url + "/orders/${input.id}", headers={"Authorization": "Bearer ${env.API_TOKEN}"})
    assert call(tools, "tool", {"id": 7, "note": "${env.API_TOKEN}"})["path"] == "/orders/7"
    [seen] = api.seen
    assert json.loads(seen.body) == {"note": "${env.API_TOKEN}"}
    assert (seen.headers["Idempotency-Key"], seen.headers["Authorization"]) == ("key-1", f"Bearer {SECRET}")


def test_a_read_sends_the_other_inputs_as_its_query(api):
    call(endpoint(api.url + "/find?v=1", "GET", sideEffects=False), "tool", {"q": "a&b=c", "n": [1, True], "x": None})
    assert api.seen[0].path == "/find?v=1&q=a%26b%3Dc&n=1&n=true"
    assert "Idempotency-Key" not in api.seen[0].headers


def test_stated_templates_send_nothing_else(api):
    given = {"a": "x y", "private": 1}
    call(endpoint(api.url, body={"v": ["${input.a}"], "b": "${input?.b}", "none": None}), "tool", given)
    call(endpoint(api.url, form={"v": "${input.a}"}, query={"n": 1}, idempotencyHeader="Request-Id"), "tool", given)
    assert json.loads(api.seen[0].body) == {"v": ["x y"], "none": None}
    assert (api.seen[1].path, api.seen[1].body, api.seen[1].headers["Request-Id"]) == ("/?n=1", "v=x+y", "key-1")


def test_values_stay_data_in_the_url(api):
    call(endpoint(api.url + "/a/${input.id}/b?q=${input.id}"), "tool", {"id": "../x?y#z%2e é"})
    encoded = "..%2Fx%3Fy%23z%252e%20%C3%A9"
    assert api.seen[0].path == f"/a/{encoded}/b?q={encoded}"


@pytest.mark.parametrize(
    "given", [{"id": ".."}, {"id": "."}, {"id": ""}, {"id": None}, {}, {"id": 1, "who": "a\r\nX-Admin: 1"}]
)
def test_a_value_that_cannot_stay_data_is_not_sent(api, given):
    with pytest.raises(FatalError):
        call(endpoint(api.url + "/a/${input.id}", "DELETE", headers={"X-Who": "${input?.who}"}), "tool", given)
    assert api.seen == []


@pytest.mark.parametrize(
    ("status", "error"),
    [
        *[(status, FatalError) for status in (301, 307, 400, 401, 404, 409, 422)],
        *[(status, RetryableError) for status in (408, 429)],
        *[(status, CallError) for status in (303, 500, 502, 503, None)],
    ],
)
def test_failures_tell_whether_anything_changed(api, status, error):
    api.statuses.append(status)
    with pytest.raises(error, match=str(status or "answer was lost")) as raised:
        call(endpoint(api.url + "/?key=${env.API_TOKEN}", headers={"X-Key": "${env.API_TOKEN}"}), "tool")
    assert len(api.seen) == 1
    assert "s3cr3t" not in str(raised.value)


def test_a_conflict_on_a_repeated_key_proves_nothing(api):
    api.statuses.append(409)
    with pytest.raises(CallError):
        call(endpoint(api.url, idempotent=True), "tool", attempt=2)


def test_the_whole_response_holds_the_status_headers_and_links(api):
    api.statuses, api.reply = [201], ("application/json", b"[1]")
    api.more_headers = {"Link": '</items?page=2>; rel="next last", </items>; rel=first'}
    whole = call(endpoint(api.url, output="response"), "tool")
    assert (whole["status"], whole["headers"]["location"], whole["body"]) == (201, "/elsewhere", [1])
    assert whole["links"] == {"next": "/items?page=2", "last": "/items?page=2", "first": "/items"}
    assert "set-cookie" not in whole["headers"]


def test_a_refused_connection_changed_nothing():
    with pytest.raises(RetryableError, match="could not connect"):
        call(endpoint(f"http://127.0.0.1:{free_port()}/"), "tool")


@pytest.mark.parametrize(
    ("reply", "output"),
    [
        (("text/plain", b"12"), {"text": "12"}),
        (("application/problem+json", b"[1]"), [1]),
        (("application/json", b"<html>"), {"text": "<html>"}),
        (("application/json", b""), None),
    ],
)
def test_results(api, reply, output):
    api.reply = reply
    assert call(endpoint(api.url), "tool") == output


def test_calls_share_no_cookies_and_log_no_secret(api, caplog):
    async def main():
        async with open_tools(endpoint(api.url, query={"key": "${env.API_TOKEN}"})) as toolbox:
            await invoke(toolbox, "tool")
            await invoke(toolbox, "tool")

    caplog.set_level(logging.INFO)
    asyncio.run(main())
    assert "Cookie" not in api.seen[1].headers
    assert "key=[redacted API_TOKEN]" in caplog.text


def test_contracts_need_no_secrets_but_calls_do():
    tools = endpoint("${env.UNSET_BASE}/o/${input.id}", "GET", query={"n": "${input.n ?? 1}"}, cost=2)
    contract = contracts(tools)["tool"]
    assert contract.input_schema == {"type": "object", "properties": {"id": {}, "n": {}}, "required": ["id"]}
    assert (contract.side_effects, contract.cost) == (True, 2)
    [fault] = faults(tools)
    assert (fault.code, fault.path) == ("missing-env", "http.tool.url")


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"url": "${input.url}"}, "bad-url"),
        ({"url": "http://127.0.0.1${input.path}"}, "bad-url"),
        ({"url": "127.0.0.1/x"}, "bad-url"),
        ({"url": "http://127.0.0.1:port/x"}, "bad-url"),
        ({"body": "${context.facts}"}, "unknown-root"),
        ({"body": "${env}"}, "unknown-root"),
        ({"body": "${input.amuont}", "inputSchema": {"properties": {"amount": {}}}}, "unknown-input"),
        ({"body": {}, "form": {}}, "bad-tool"),
        ({"headers": {"Bad Name": "x"}}, "bad-tool"),
    ],
)
def test_faults_in_the_file_are_located(tmp_path, fields, code):
    path = tmp_path / "tools.json"
    path.write_text(json.dumps(endpoint(**{"url": "http://127.0.0.1/", **fields}), indent=1))
    [fault] = faults(path)
    assert (fault.code, fault.file) == (code, str(path))
    assert fault.line > 3


def test_a_misspelt_field_gets_a_near_match():
    [fault] = faults(endpoint("http://127.0.0.1/", sideEfects=False))
    assert "sideEffects" in fault.hint


def test_what_counts_as_a_secret(monkeypatch):
    async def main():
        headers = {"Authorization": "Bearer pasted-token", "Accept": "text/plain", "X": "${env.REGION}${env.DB_URL}"}
        async with open_tools(endpoint("http://127.0.0.1/", headers=headers) | {"notSecret": ["REGION"]}) as toolbox:
            return toolbox.redact({"pasted-token": ["text/plain eu-west-1", "hunter22"]})

    monkeypatch.setenv("REGION", "eu-west-1")
    monkeypatch.setenv("DB_URL", "postgres://app:hunter22@db/x")
    assert asyncio.run(main()) == {"[redacted Authorization]": ["text/plain eu-west-1", "[redacted DB_URL]"]}


def test_short_values_and_cuts():
    secrets = Secrets()
    for name, value in {"DEBUG": "1", "CARD_PIN": "4321", "KEY": "abcdefghij"}.items():
        secrets.add(name, value)
    assert secrets.redact([1, "1 4321 543210", 4321]) == [1, "1 [redacted CARD_PIN] 543210", "[redacted CARD_PIN]"]
    assert "abc" not in secrets.excerpt("x" * 995 + "abcdefghij")


@hypothesis.given(st.text(max_size=8))
def test_a_secret_is_found_however_it_was_encoded(middle):
    secret = f"begin{middle}end"
    secrets = Secrets()
    secrets.add("KEY", secret)
    escaped = json.dumps(secret)[1:-1]
    for spelling in (
        secret,
        quote(secret),
        quote_plus(secret),
        escaped,
        escaped.replace("/", "\\/"),
        repr(secret)[1:-1],
    ):
        assert secrets.redact(f"<{spelling}>") == "<[redacted KEY]>"


def test_a_password_in_a_url_is_hidden_as_basic_authentication_too(api):
    api.statuses.append(401)
    with pytest.raises(FatalError, match=r"Basic \[redacted password\]") as raised:
        call(endpoint(api.url.replace("://", "://app:hunter22@")), "tool")
    assert "hunter22" not in str(raised.value)


def test_messages_lose_variables_that_are_named_like_secrets(monkeypatch):
    monkeypatch.setenv("REGION", "eu-west-1")
    assert redact_environment(f"{SECRET} in eu-west-1") == "[redacted API_TOKEN] in eu-west-1"
