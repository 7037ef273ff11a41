"""What every page has around its body. Its security policy admits only its own style sheet and scripts, by hash."""

import base64
import hashlib
from dataclasses import dataclass
from functools import cache
from importlib import resources

from acm_planner.views.page.markup import Content, Html, tag
from acm_planner.views.words import clip

_PACKAGE = "acm_planner.views.page"


@dataclass(frozen=True, slots=True)
class Extra:
    """What a server adds to a page, which may then send forms and requests to that server.

    `header` comes first on the page. On a run's page, `forms` takes the place of the commands that decide on a wait.
    `style` and `script` are the server's own code, and are not escaped.
    """

    header: Content = None
    forms: Content = None
    style: str = ""
    script: str = ""


def html_page(title: str, body: Content, extra: Extra | None = None) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=security_policy(extra)),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", clip(title, 100)),
        (tag("style", Html(style)) for style in _styles(extra)),
    )
    scripts = (tag("script", Html(script)) for script in _scripts(extra))
    whole = tag("html", head, tag("body", extra.header if extra else None, body, scripts), lang="en")
    return f"<!doctype html>\n{whole.source}\n"


def security_policy(extra: Extra | None = None) -> str:
    styles, scripts = (" ".join(map(_hash, texts)) for texts in (_styles(extra), _scripts(extra)))
    server = "'self'" if extra else "'none'"
    rest = f"img-src data:; base-uri 'none'; form-action {server}; connect-src {server}"
    return f"default-src 'none'; style-src {styles}; script-src {scripts}; {rest}"


def _styles(extra: Extra | None) -> list[str]:
    return [
        assets(_PACKAGE, "page.css", "graph.css", "decisions.css"),
        *([extra.style] if extra and extra.style else ()),
    ]


def _scripts(extra: Extra | None) -> list[str]:
    """Ours is in a block, so that its names do not clash with those of a server's script."""
    own = assets(_PACKAGE, "graph.js", "page.js")
    return [f'"use strict";\n{{\n{own}}}\n', *([extra.script] if extra and extra.script else ())]


@cache
def assets(package: str, *names: str) -> str:
    return "".join((resources.files(package) / name).read_text(encoding="utf-8") for name in names)


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
