"""Commands that prove what a run did."""

from typing import Annotated

from typer import Argument, Option

import acm_runtime
from acm_planner.cli import options
from acm_planner.cli.output import Exit, Output, Reply


def replay(
    out: Output,
    bundle: Annotated[str, Argument(metavar="BUNDLE", help="A bundle's folder or zip file, or a run's id or key.")],
    public_key: options.PublicKey = None,
    policy: Annotated[
        str | None, Option("--policy", metavar="FILE", help="Tell which calls this policy would have stopped.")
    ] = None,
    store: options.Store = options.DEFAULT_STORE,
) -> Reply:
    """Verify a bundle offline, recomputing every decision.

    \b
    Example:
      acm replay audit.zip --public-key team.pub
    """
    from acm_planner.views.reports import replay_sheet
    from acm_planner.views.subjects import finding_bundle

    with finding_bundle(bundle, store) as found:
        verdict = acm_runtime.replay(found, public_key=public_key, policy=policy)
    out.print(replay_sheet(verdict))
    if policy and verdict.verified and not verdict.stopped:
        out.say(f"{policy} would have stopped no call.")
    return Reply(verdict.to_dict(), Exit.DONE if verdict.verified else Exit.FAILED, verdict.diagnostics)


def keygen(out: Output, name: Annotated[str, Argument(metavar="NAME", help="Writes NAME.key and NAME.pub.")]) -> Reply:
    """Make an Ed25519 key pair for signing bundles.

    \b
    Example:
      acm keygen team
    """
    private, public = acm_runtime.keygen(name)
    out.say(f"Wrote {private}, for `acm run --sign`. Keep it secret.")
    out.say(f"Wrote {public}, for `acm replay --public-key`.")
    return Reply({"privateKey": str(private), "publicKey": str(public)})
