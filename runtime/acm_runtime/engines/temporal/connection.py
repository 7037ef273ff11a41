"""Reaching a Temporal server. TLS, API keys and profiles are the SDK's own settings, from the environment."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, WorkflowHandle
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.envconfig import ClientConfig, ClientConnectConfig
from temporalio.service import RPCError, RPCStatusCode

from acm_runtime.engines.temporal import limits, messages
from acm_schemas.diagnostics import AcmError, UsageError

DEFAULT_ADDRESS = "localhost:7233"
DEFAULT_NAMESPACE = "default"
DEFAULT_QUEUE = "acm"
PATIENCE = timedelta(seconds=limits.SERVER_PATIENCE_SEC)


@dataclass(frozen=True, slots=True)
class Target:
    address: str
    namespace: str
    queue: str

    @classmethod
    def of(cls, address: str | None, namespace: str | None, queue: str | None) -> "Target":
        """What is not given comes from the environment, or else has its default."""
        settings = _settings()
        return cls(
            address or settings.get("target_host") or DEFAULT_ADDRESS,
            namespace or settings.get("namespace") or DEFAULT_NAMESPACE,
            queue or DEFAULT_QUEUE,
        )


async def connect(target: Target) -> Client:
    settings = _settings()
    settings["target_host"], settings["namespace"] = target.address, target.namespace
    try:
        async with asyncio.timeout(PATIENCE.total_seconds()):
            client = await Client.connect(**settings)
    except TimeoutError:
        raise _unreachable(target, "it did not answer") from None
    except (RuntimeError, ValueError) as error:
        raise _unreachable(target, _innermost(str(error))) from None
    with explaining(target):
        request = DescribeNamespaceRequest(namespace=target.namespace)
        await client.workflow_service.describe_namespace(request, timeout=PATIENCE)
    return client


async def wake(client: Client, target: Target, run_id: str, *, afresh: bool = False) -> WorkflowHandle[Any, str]:
    """Signal the run's workflow, starting one if it has none. `afresh` replaces one that is on another queue."""
    policy = WorkflowIDConflictPolicy
    with explaining(target):
        return await client.start_workflow(
            messages.RUN,
            run_id,
            id=f"acm-{run_id}",
            task_queue=target.queue,
            task_timeout=timedelta(seconds=limits.WORKFLOW_TASK_SEC),
            id_conflict_policy=policy.TERMINATE_EXISTING if afresh else policy.UNSPECIFIED,
            start_signal=messages.WAKE,
            rpc_timeout=PATIENCE,
        )


@contextmanager
def explaining(target: Target) -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        said = error.message.rstrip(".")
        if error.status in (RPCStatusCode.UNAVAILABLE, RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED):
            raise _unreachable(target, said) from None
        hint = "Check --namespace and --queue, and TEMPORAL_API_KEY and the TEMPORAL_TLS settings."
        raise AcmError.of("temporal-refused", f"Temporal at {target.address} refused: {said}.", hint) from None


def _settings() -> ClientConnectConfig:
    try:
        return ClientConfig.load_client_connect_config()
    except (OSError, RuntimeError, ValueError) as error:
        hint = "Check the TEMPORAL_ variables, and the files that they name."
        raise UsageError.of("bad-option", f"Temporal's settings cannot be read: {error}", hint) from None


def _unreachable(target: Target, cause: str) -> AcmError:
    hint = "Check --address, that the server is up, and the TEMPORAL_TLS settings."
    return AcmError.of("temporal-unreachable", f"Temporal cannot be reached at {target.address}: {cause}.", hint)


def _innermost(text: str) -> str:
    """The SDK nests the cause in a dump of its Rust errors, where it is the last thing quoted."""
    *_, last = (text.removeprefix("Failed client connect: "), *text.split('"')[1::2])
    return last.rstrip(".")
