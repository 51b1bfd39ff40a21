import tenter


@tenter.on_tool_call
def guard(scope: tenter.Scope, call: tenter.Call) -> tenter.Outcome[tenter.Json]:
    return tenter.cancel("no force") if "--force" in call.arguments["command"] else tenter.allow()
