// Drives `tenter mcp`, and prints what came of it.
// Arguments: the binary, the calls as JSON, and the person's answers as JSON if there is a person.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import {
  ElicitRequestSchema,
  ToolListChangedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";

const [command, ...rest] = process.argv.slice(2);
const [calls, answers] = rest.map((json) => JSON.parse(json));
const seen = { asked: [], results: [], changes: 0 };
const client = new Client(
  { name: "c", version: "1" },
  { capabilities: answers ? { elicitation: {} } : {} },
);
if (answers) {
  client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
    seen.asked.push(params.message);
    return answers.shift();
  });
}
client.setNotificationHandler(ToolListChangedNotificationSchema, () => seen.changes++);
await client.connect(
  new StdioClientTransport({ command, args: ["mcp", "--config", "tenter.toml"], env: process.env }),
);

for (const { tool, arguments: args } of calls) {
  seen.results.push(
    await client.callTool({ name: tool, arguments: args }).catch((error) => error.message),
  );
}
seen.tools = (await client.listTools()).tools.map(({ name }) => name);
await client.close();
console.log(JSON.stringify(seen));
