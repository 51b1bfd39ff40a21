// Drives `tenter acp` as an editor would, and prints what came of it. Its argument is the binary.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";

const seen = { updates: [], permissions: [], forms: [], replayed: [] };
const place = { cwd: process.cwd(), mcpServers: [] };
const say = (sessionId, text) => ({ sessionId, prompt: [{ type: "text", text }] });

async function connect(protocolVersion, updates, work) {
  const child = spawn(process.argv[2], ["acp", "--config", "tenter.toml"], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const stream = acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout));
  await acp
    .client()
    .onNotification("session/update", async ({ params: { sessionId, update }, agent }) => {
      updates.push(update);
      if (
        update.toolCallId === "slow" &&
        update.status === "in_progress" &&
        updates === seen.updates
      ) {
        seen.lost = await agent.request("_session/steering", say(sessionId, "Never read."));
        await agent.notify("session/cancel", { sessionId });
      }
    })
    .onRequest("session/request_permission", async ({ params, agent }) => {
      seen.permissions.push(params);
      seen.steered ??= await agent.request("_session/steering", say(params.sessionId, "Be brief."));
      const kind = seen.permissions.length === 1 ? "allow_once" : "reject_once";
      const { optionId } = params.options.find((option) => option.kind === kind);
      return { outcome: { outcome: "selected", optionId } };
    })
    .onRequest("elicitation/create", ({ params }) => {
      seen.forms.push(params);
      return { action: "accept", content: { q0: "blue" } };
    })
    .connectWith(stream, async (agent) => {
      const clientCapabilities = { elicitation: { form: {} } };
      seen.hello = await agent.request("initialize", { protocolVersion, clientCapabilities });
      await work(agent);
    });
  child.stdin.end();
  await once(child, "exit");
}

await connect(1, seen.updates, async (agent) => {
  const { sessionId } = await agent.request("session/new", place);
  seen.sessionId = sessionId;
  seen.first = await agent.request("session/prompt", say(sessionId, "Go."));
  seen.late = await agent.request("_session/steering", say(sessionId, "Too late."));
  seen.second = await agent.request("session/prompt", say(sessionId, "Again."));
});
// block/buzz asks for version 2, and takes what it is given.
await connect(2, seen.replayed, async (agent) => {
  await agent.request("session/load", { ...place, sessionId: seen.sessionId });
  seen.third = await agent.request("session/prompt", say(seen.sessionId, "Once more."));
});
console.log(JSON.stringify(seen));
