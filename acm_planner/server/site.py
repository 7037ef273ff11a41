"""What the routes share, and how each states the right that it needs."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Security
from fastapi.security import HTTPBearer, SecurityScopes

from acm_planner.server.dispatcher import Dispatcher
from acm_planner.server.plans import PlanFolder
from acm_planner.server.signin import SignIn
from acm_planner.server.users import RIGHTS, User, user_of


@dataclass(frozen=True, slots=True)
class Site:
    """People reach it at `url`, and it listens at `local_url`. `is_loopback`: only this machine can connect."""

    dispatcher: Dispatcher
    plans: PlanFolder
    sign_in: SignIn
    url: str
    local_url: str
    port: int
    is_loopback: bool

    @property
    def cookie(self) -> str:
        """Browsers share cookies among a host's ports."""
        return f"acm_session_{self.port}"


_BEARER = HTTPBearer(auto_error=False, scheme_name="token", description="A token that `acm user` printed.")


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


async def _entitled(request: Request, needs: SecurityScopes, _: Annotated[object, Depends(_BEARER)]) -> User:
    """The guard has signed the user in. The bearer scheme is here for the OpenAPI description."""
    user = user_of(request)
    for right in RIGHTS:
        if right in needs.scopes:
            user.require(right)
    return user


TheSite = Annotated[Site, Depends(_site)]
Anyone = Annotated[User, Security(_entitled)]
Reader = Annotated[User, Security(_entitled, scopes=["read"])]
Submitter = Annotated[User, Security(_entitled, scopes=["submit"])]
Approver = Annotated[User, Security(_entitled, scopes=["approve"])]
Signaller = Annotated[User, Security(_entitled, scopes=["signal"])]
