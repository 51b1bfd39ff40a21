import { readFileSync } from "node:fs";

const { command } = JSON.parse(readFileSync(0, "utf8")).tool_input;
if (command.includes("--force")) console.log("no force");
