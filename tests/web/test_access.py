"""Who is let in. Requests go straight to the ASGI app, with no socket, so a client can have any address."""

import asyncio
import base64
import json
from types import SimpleNamespace

import pytest
from fastapi import FastAPI

import afteraction
from afteraction.web.settings import UploadTerms

MAINTAINER = "maintainer-token-0123"
UPLOADER = "uploader-token-4567"
# An address that is set aside for examples.
ELSEWHERE = "192.0.2.7"
# No route has this path, so a request that is let in gets 404.
NO_SUCH_PAGE = "/api/v1/nothing"
LET_IN = 404


def write_tokens(path, *lines):
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return path


@pytest.fixture(scope="module")
def open_app(tmp_path_factory):
    return afteraction.web_app(store=tmp_path_factory.mktemp("open") / "store", allowed_hosts=["Audit.example"])


@pytest.fixture(scope="module")
def guarded_app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    tokens = write_tokens(
        folder / "tokens.jsonl",
        {"token": MAINTAINER, "submitter": "mia", "role": "maintainer"},
        {"token": UPLOADER, "submitter": "uma"},
        {"token": "with:colons and spaces", "submitter": "col", "role": "maintainer"},
    )
    return afteraction.web_app(store=folder / "store", tokens=tokens)


def ask(app, path=NO_SUCH_PAGE, method="GET", client="127.0.0.1", host="localhost:8765", **headers):
    headers["host"] = host
    scope = {
        "type": "http",
        "asgi": {"spec_version": "2.4"},
        "method": method,
        "path": path,
        "query_string": b"",
        "headers": [(name.encode(), value.encode("latin-1")) for name, value in headers.items() if value is not None],
        "client": client and (client, 50000),
    }
    sent = []

    async def receive():
        return {"type": "http.request"}

    async def send(message):
        sent.append(message)

    asyncio.run(app(scope, receive, send))
    body = b"".join(message.get("body", b"") for message in sent)
    return SimpleNamespace(status=sent[0]["status"], headers=dict(sent[0]["headers"]), text=body.decode())


def basic(credentials):
    return f"Basic {base64.b64encode(credentials.encode()).decode()}"


@pytest.mark.parametrize("spell", ["Bearer {}".format, lambda token: basic(f"anyone:{token}")], ids=["bearer", "basic"])
def test_only_a_whole_token_is_accepted(guarded_app, spell):
    assert ask(guarded_app, authorization=spell(MAINTAINER)).status == LET_IN
    assert ask(guarded_app, authorization=spell("with:colons and spaces")).status == LET_IN
    for near_miss in (MAINTAINER[:-1], MAINTAINER[:16], "m", "", MAINTAINER[1:], f"{MAINTAINER}x", MAINTAINER.upper()):
        assert ask(guarded_app, authorization=spell(near_miss)).status == 401, near_miss


def test_a_missing_or_garbled_token_is_asked_for_even_on_loopback(guarded_app):
    for authorization in (None, "Bearer", "Bearer é", "Basic a", "Basic é", basic(MAINTAINER)):
        answer = ask(guarded_app, authorization=authorization)
        assert (answer.status, answer.headers[b"www-authenticate"]) == (401, b'Basic realm="afteraction"')
        assert "Authorization: Bearer TOKEN" in answer.text


def test_a_token_works_from_anywhere_however_its_scheme_is_spelt(guarded_app):
    for authorization in (f"bearer  {MAINTAINER} ", basic(f":{MAINTAINER}").replace("Basic", "BASIC")):
        assert ask(guarded_app, client=ELSEWHERE, authorization=authorization).status == LET_IN


def test_an_upload_token_reaches_only_the_upload_page(guarded_app):
    authorization = f"Bearer {UPLOADER}"
    assert ask(guarded_app, "/static/upload.js", authorization=authorization).status == 200
    for method, path in (("GET", "/"), ("GET", "/api/v1/bundles"), ("POST", "/upload"), ("GET", NO_SUCH_PAGE)):
        answer = ask(guarded_app, path, method, authorization=authorization)
        assert (answer.status, "may only POST to /api/v1/bundles" in answer.text) == (403, True)


def test_with_no_tokens_only_loopback_is_answered(open_app):
    for client in ("127.0.0.1", "127.8.8.8", "::1", "localhost"):
        assert ask(open_app, client=client).status == LET_IN, client
    for client in (ELSEWHERE, "2001:db8::7", "some-name", None):
        answer = ask(open_app, client=client, authorization=f"Bearer {MAINTAINER}")
        assert (answer.status, "loopback only" in answer.text) == (403, True), client


def test_with_no_tokens_it_will_not_listen_beyond_loopback(open_app, monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it went on to listen"))
    with pytest.raises(afteraction.UsageError, match="give --tokens"):
        afteraction.serve(open_app, host=ELSEWHERE)


def test_health_needs_no_token(guarded_app):
    assert ask(guarded_app, "/health", client=ELSEWHERE, host="unknown.example").status == 200


def test_the_host_must_be_an_address_or_a_name_that_was_allowed(open_app):
    for host in ("localhost", "audit.example", "AUDIT.example:80", f"{ELSEWHERE}:8765", "[::1]:8765"):
        assert ask(open_app, host=host).status == LET_IN, host
    for host in ("other.example", "localhost.other.example", "[", "", None):
        answer = ask(open_app, host=host)
        assert (answer.status, "--allow-host" in answer.text) == (400, True), host


def test_another_sites_page_is_refused(open_app):
    assert ask(open_app, host="LocalHost:8765", origin="http://localHOST:8765").status == LET_IN
    for origin in ("http://other.example", "http://localhost:1", "http://other.example/://localhost:8765", "null", ""):
        answer = ask(open_app, origin=origin)
        assert (answer.status, "other sites" in answer.text) == (403, True), origin


def test_a_token_that_is_listed_twice_is_refused(tmp_path):
    tokens = write_tokens(tmp_path / "t", *({"token": UPLOADER, "submitter": name} for name in ("ann", "bob")))
    with pytest.raises(afteraction.UsageError, match="one token twice, for ann and for bob"):
        afteraction.web_app(store=tmp_path / "store", tokens=tokens)


KEPT = json.dumps({"token": MAINTAINER, "submitter": "mia", "role": "maintainer"})
REVOKED = json.dumps({"token": UPLOADER, "submitter": "uma # not // a comment", "role": "maintainer"})


@pytest.mark.parametrize(
    ("edited", "still_works", "is_stale"),
    [
        (f"{KEPT}\n# {REVOKED}", True, False),
        (f"  //{REVOKED}\r\n{KEPT}  # mia's\r\n", True, False),
        (f"/*\n{REVOKED}\n*/\n{KEPT}", True, False),
        (f"[\n# {REVOKED},\n{KEPT}\n]", True, False),
        (f'{{"token": "typo\n{KEPT}', True, True),
        (f"{KEPT}\n{REVOKED[:-1]}", True, True),
        (f"{KEPT}\n{REVOKED}\n{REVOKED}", True, True),
        (f"[{KEPT},", False, True),
        ("", False, True),
        (None, False, True),
    ],
)
def test_a_token_works_only_while_it_is_on_a_valid_line(tmp_path, caplog, edited, still_works, is_stale):
    tokens = tmp_path / "tokens"
    tokens.write_text(f"# who may come in\n{KEPT}\n{REVOKED}\n")
    app = afteraction.web_app(store=tmp_path / "store", tokens=tokens)
    assert ask(app, authorization=f"Bearer {UPLOADER}").status == LET_IN
    if edited is None:
        tokens.unlink()
    else:
        tokens.write_text(edited)
    assert (ask(app, authorization=f"Bearer {UPLOADER}").status, ask(app).status) == (401, 401)
    assert ask(app, authorization=f"Bearer {MAINTAINER}").status == (LET_IN if still_works else 401)
    assert ("tokens" in ask(app, "/health").text, "valid lines" in caplog.text) == (is_stale, is_stale)
    assert UPLOADER not in caplog.text


def test_an_upload_that_waited_is_refused_once_its_token_is_revoked(tmp_path):
    tokens = write_tokens(tmp_path / "tokens", {"token": UPLOADER, "submitter": "uma"})
    site = afteraction.web_app(store=tmp_path / "store", tokens=tokens).state.site
    terms = UploadTerms(site.access.tokens[0], is_kept=True)
    tokens.write_text("")
    assert site.uploads.submit(UPLOADER, tmp_path / "upload", terms).exception(60).status_code == 401
    site.close()


def test_health_answers_head(guarded_app):
    assert ask(guarded_app, "/health", "HEAD").status == 200


def test_only_a_site_that_a_proxy_would_open_carries_a_warning(open_app, tmp_path):
    local = afteraction.web_app(store=tmp_path / "store", allowed_hosts=["127.0.0.1", "localhost"])
    assert ["has no tokens" in ask(app, "/upload").text for app in (open_app, local)] == [True, False]


def test_mounted_in_another_app_it_keeps_its_rules_and_its_prefix(guarded_app):
    outer = FastAPI()
    outer.mount("/scores", guarded_app)
    assert ask(outer, "/scores/health").status == 200
    assert ask(outer, "/scores/upload", authorization=f"Bearer {UPLOADER}").status == 200
    assert ask(outer, "/scores/sql", authorization=f"Bearer {UPLOADER}").status == 403
    assert ask(outer, "/scores/sql/", authorization=f"Bearer {MAINTAINER}").headers[b"location"] == b".././sql"
