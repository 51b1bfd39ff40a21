import * as tenter from "./tenter.ts";

export const onToolCall = tenter.onToolCall((_scope, call) =>
  call.arguments.command.includes("--force") ? tenter.cancel("no force") : tenter.allow(),
);
