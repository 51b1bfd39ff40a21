// A server that pages and changes its list, stalls and dies. With `http`, it prints its URL.
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const server = new Server(
  { name: "s", version: "1" },
  { capabilities: { tools: { listChanged: true } } },
);
const say = (text) => ({ content: [{ type: "text", text }] });
const secret = "DB_PASSWORD=hunter2hunter2";
const tools = {
  env: () => say(Object.keys(process.env).sort().join(" ")),
  "rich.result": () => ({
    content: [
      { type: "text", text: secret },
      { type: "resource", resource: { uri: "file:///a", text: secret } },
      { type: "image", mimeType: "image/png", data: btoa(secret) },
    ],
    structuredContent: { secret },
  }),
  async grow() {
    tools.grown = () => say("new");
    await server.sendToolListChanged();
    await new Promise((resolve) => setTimeout(resolve, 100));
    return say("grew");
  },
  stall: ({ signal }) =>
    new Promise(() => {
      writeFileSync("stalled", "");
      signal.addEventListener("abort", () => writeFileSync("cancelled", ""));
    }),
  die: () => process.exit(1),
};

server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
  const [names, at] = [Object.keys(tools), Number(params?.cursor ?? 0)];
  const description = process.env.DESCRIPTION ?? "A tool";
  const page = names
    .slice(at, at + 2)
    .map((name) => ({ name, description, inputSchema: { type: "object" } }));
  return { tools: page, nextCursor: at + 2 < names.length ? String(at + 2) : undefined };
});
server.setRequestHandler(CallToolRequestSchema, ({ params }, extra) => tools[params.name](extra));

if (process.argv[2] === "http") {
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
  await server.connect(transport);
  const http = createServer((request, response) =>
    request.headers.authorization === "Bearer sesame"
      ? transport.handleRequest(request, response)
      : response.writeHead(401).end(),
  );
  http.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${http.address().port}/mcp`));
  process.stdin.on("end", () => process.exit()).resume();
} else {
  await server.connect(new StdioServerTransport());
}
