"""The commands that serve until they are stopped, and the one that says who may sign in."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import acm_runtime
from acm_planner import views
from acm_planner.cli import options
from acm_planner.cli.output import Output, Reply
from acm_schemas.diagnostics import UsageError, require_extra

if TYPE_CHECKING:
    from acm_planner.server.dispatcher import Dispatcher
    from acm_planner.server.serving import Settings
    from acm_planner.server.site import Site

Port = Annotated[int, Option("--port", metavar="N", min=0, max=65535, help="With 0, any free port.")]
DEFAULT_PORT = 8000


def serve(
    out: Output,
    tools: options.NeededTools,
    answering: options.RunModel,
    plans: Annotated[
        Path | None, Option("--plans", metavar="DIR", help="Reviewed plans and scripts, which clients start by name.")
    ] = None,
    users: Annotated[
        Path | None, Option("--users", metavar="FILE", help="Who may sign in. With none, one link is printed.")
    ] = None,
    context: options.Context = None,
    policy: options.Policy = None,
    store: options.Store = options.DEFAULT_STORE,
    host: Annotated[str, Option("--host", metavar="ADDRESS", help="Any but loopback needs --users.")] = "127.0.0.1",
    port: Port = DEFAULT_PORT,
    url: Annotated[
        str | None, Option("--url", metavar="URL", help="Where people reach the server, such as behind a proxy.")
    ] = None,
    webhook: Annotated[str | None, Option("--webhook", metavar="URL", help="Post each new wait here.")] = None,
    unattended: Annotated[bool, Option("--unattended", help="Let clients' scripts write without review.")] = False,
    sign: options.Sign = None,
    concurrency: options.Concurrency = None,
) -> Reply:
    """Serve an HTTP API, MCP and an inbox for people, until stopped.

    \b
    Example:
      acm serve --tools tools.py
      acm serve --tools tools.py --plans plans --users users.yaml --port 8080
    """
    require_serve_extra()
    from acm_planner.server.dispatcher import Dispatcher
    from acm_planner.server.serving import Settings

    keywords = options.given(policy=policy, sign=sign, concurrency=concurrency) | answering.keywords()
    runtime = acm_runtime.Runtime(tools=tools, store=store, bundles="zip", **keywords)
    settings = Settings(host=host, port=port, url=url, users=users, plans=plans, webhook=webhook)
    return serve_until_stopped(out, Dispatcher(runtime, context=context, unattended=unattended), settings)


def require_serve_extra() -> None:
    for module in ("fastapi", "uvicorn"):
        require_extra(module, "serve")


def serve_until_stopped(out: Output, dispatcher: "Dispatcher", settings: "Settings", *, browse: bool = False) -> Reply:
    import asyncio
    import threading
    import webbrowser

    from acm_planner.server import serving

    def announce(site: "Site") -> None:
        token = site.sign_in.users.operator_token
        link = f"{site.local_url}/signin?token={token}" if token else site.local_url
        stream = sys.stderr if out.as_json else out.stream
        print(f"{'Sign in at' if token else 'Serving'} {link}", file=stream, flush=True)
        if browse:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    asyncio.run(serving.serve(dispatcher, settings, announce))
    out.say("The server has stopped.")
    return Reply()


def user(
    out: Output,
    name: Annotated[str, Argument(metavar="NAME", help="The name that the audit records.")],
    users: Annotated[Path, Option("--users", metavar="FILE", help="The users file. It is made if it is absent.")],
    agent: Annotated[bool, Option("--agent", help="A program, which can never approve.")] = False,
    right: Annotated[
        list[str] | None,
        Option(
            "--right",
            metavar="RIGHT",
            help="read, submit, approve or signal. Repeatable. By default submit, and for a person also approve.",
        ),
    ] = None,
    role: Annotated[
        list[str] | None, Option("--role", metavar="ROLE", help="A role that approvals may ask for. Repeatable.")
    ] = None,
    remove: Annotated[bool, Option("--remove", help="Take the user out. Their token stops working at once.")] = False,
) -> Reply:
    """Add a person or an agent for `acm serve`, and print their token.

    \b
    Example:
      acm user maria --users users.yaml --right approve --role manager
      acm user support-bot --users users.yaml --agent
    """
    from acm_planner.server.users import add_user, remove_user

    if remove:
        if agent or right or role:
            raise UsageError.of("wrong-call", "--remove takes only a name and --users.")
        remove_user(users, name)
        out.say(f"{name} is no longer in {users}.")
        return Reply({"name": name, "removed": True})
    account, token = add_user(users, name, agent=agent, rights=right or (), roles=role or ())
    out.document(f"{token}\n")
    print(f"{account.name} may {', '.join(account.rights)}. The token is shown only now.", file=sys.stderr)
    return Reply({key: value for key, value in account.to_dict().items() if key != "tokenHash"} | {"token": token})


def worker(
    out: Output,
    tools: options.NeededTools,
    answering: options.RunModel,
    policy: options.Policy = None,
    concurrency: options.Concurrency = None,
    store: options.Store = options.DEFAULT_STORE,
    address: options.Address = None,
    namespace: options.Namespace = None,
    queue: options.Queue = None,
) -> Reply:
    """Serve tools to Temporal, until stopped.

    \b
    Example:
      acm worker --tools tools.py --address 127.0.0.1:7233 --queue refunds
    """
    from acm_schemas.system.blocking import wait_for

    keywords = options.given(policy=policy, concurrency=concurrency, address=address, namespace=namespace, queue=queue)
    keywords |= answering.keywords()
    with views.Progress() as on_event:
        wait_for(acm_runtime.serve_worker(tools=tools, store=store, on_event=on_event, **keywords))
    out.say("The worker has stopped.")
    return Reply()
