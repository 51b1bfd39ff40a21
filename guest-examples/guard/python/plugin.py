import tenter


@tenter.on_tool_call
def guard(scope: tenter.Scope, call: tenter.Call) -> tenter.Outcome[tenter.Json]:
    count = int(tenter.get_state("calls") or 0) + 1
    tenter.set_state("calls", str(count))
    if count > tenter.config().get("max_calls", 100):
        tenter.require_approval("that is a lot of calls")
    if any(path.endswith(".lock") for path in call.writes):
        return tenter.cancel("let the package manager write lock files")
    if call.arguments.get("command") == "git log":
        return tenter.modify({"command": "git log -n 20"})
    if call.arguments.get("command") == "crash":
        raise RuntimeError("as asked")
    if any(command.argv[0] == "sudo" for command in call.commands):
        return tenter.retry("do it without sudo")
    return tenter.allow()


@tenter.on_tool_result
def mask(scope: tenter.Scope, call: tenter.Call, output: tenter.Output) -> tenter.Outcome[str]:
    if output.failed:
        return tenter.allow()
    return tenter.modify(output.text.replace("hunter2", "*******"))


@tenter.on_stage_enter
def announce(scope: tenter.Scope, regions: tenter.Regions) -> tenter.Outcome[tenter.Regions]:
    return tenter.modify({"system": f"Stage: {scope.stage}"})


@tenter.tool("Say it back", {"type": "object"})
def echo(scope: tenter.Scope, arguments: tenter.Json) -> str:
    if "text" not in arguments:
        raise tenter.ToolError("nothing to say")
    return str(arguments["text"])
