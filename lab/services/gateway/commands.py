"""The tool that hands a command to the runtime."""

from lab.contracts.runtime import CommandResult
from lab.services.gateway.arguments import RunCommand
from lab.services.gateway.call import Call, current_trace_id
from lab.services.gateway.outcomes import Failed, Fault, Reply
from lab.services.gateway.rules import check_timeout
from lab.services.runtime.client import RuntimeUnavailable


def runtime_failure(error: RuntimeUnavailable) -> Failed:
    return Failed(f"The runtime is unavailable: {error}", ran=False, fault=Fault("transient"))


def _describe(result: CommandResult) -> str:
    ending = {
        "exited": f"Exit status {result.exit_status}",
        "timed_out": "Timed out and was stopped",
        "killed": "Was killed",
        "not_started": "Could not start",
    }[result.state]
    text = f"{ending} after {result.elapsed_ms} ms in {result.cwd}.\n{result.output}"
    if result.truncated:
        text += f"\n[The output is cut short. Its log is {result.log}.]"
    return text


async def run_command(call: Call, arguments: RunCommand) -> Reply:
    seconds = arguments.timeout_seconds
    if "timeout_seconds" not in arguments.model_fields_set:
        seconds = min(seconds, call.rule.max_timeout_seconds or seconds)
    check_timeout(call.rule, seconds)
    try:
        result = await call.resources.runtime.run(arguments.command, seconds, current_trace_id())
    except RuntimeUnavailable as error:
        raise runtime_failure(error) from error
    return Reply(
        _describe(result),
        failed=result.state != "exited" or result.exit_status != 0,
        ran=result.state != "not_started" and not result.missing_program,
        structured=result.model_dump(mode="json"),
        fault=Fault("timeout") if result.state == "timed_out" else None,
    )
