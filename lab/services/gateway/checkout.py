"""The bounded tools over the workspace's checkout service. The runtime's server does their work."""

import json
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema

from lab.contracts.base import Frozen
from lab.contracts.checkout import (
    DEADLINE_SECONDS,
    CandidateManifest,
    Deployment,
    DeployRequest,
    Suite,
    Verification,
    VerifyRequest,
)
from lab.services.gateway.call import Call, current_trace_id
from lab.services.gateway.commands import runtime_failure
from lab.services.gateway.outcomes import Malformed, Reply
from lab.services.runtime.client import RuntimeUnavailable

# Flat, because Ollama's client drops references and nested properties.
_MANIFEST_SCHEMA = {"type": "object", "description": "As deploy_checkout returned it: commit and images."}


def _from_text(value: Any) -> Any:
    """Models often send an object as JSON text."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise ValueError("must be an object with commit and images") from None


class DeployCheckout(Frozen):
    run_id: str = Field(default="", max_length=64, description="Your run. Leave out to start a new one.")


class VerifyCheckout(Frozen):
    run_id: str = Field(max_length=64, description="As deploy_checkout returned it.")
    suite: Suite = Field(description="The cases to run.")
    candidate_manifest: Annotated[
        CandidateManifest, BeforeValidator(_from_text), WithJsonSchema(_MANIFEST_SCHEMA)
    ]


def _reply(answer: Frozen, *, failed: bool, ran: bool = True) -> Reply:
    structured = answer.model_dump(mode="json", exclude_none=True)
    return Reply(json.dumps(structured), failed=failed, ran=ran, structured=structured)


async def deploy_checkout(call: Call, arguments: DeployCheckout) -> Reply:
    request = DeployRequest(do="deploy", run_id=arguments.run_id or None)
    try:
        deployment = await call.resources.runtime.ask(request, Deployment)
    except RuntimeUnavailable as error:
        raise runtime_failure(error) from error
    return _reply(deployment, failed=deployment.error is not None)


async def verify_checkout(call: Call, arguments: VerifyCheckout) -> Reply:
    seconds = min(call.rule.max_timeout_seconds or DEADLINE_SECONDS, DEADLINE_SECONDS)
    request = VerifyRequest(do="verify", seconds=seconds, trace_id=current_trace_id(), **dict(arguments))
    try:
        verification = await call.resources.runtime.ask(request, Verification)
    except RuntimeUnavailable as error:
        lost = Verification(status="environment_unavailable", error=str(error), cleanup_status="pending")
        return _reply(lost, failed=True, ran=False)
    return _reply(verification, failed=verification.status != "passed")


def invalid_verification(cause: str) -> Malformed:
    """Bad arguments get the same shape of answer as everything else."""
    reply = _reply(Verification(status="invalid_arguments", error=cause), failed=True)
    return Malformed(reply.text, reply.structured)
