// Bundles a plugin into one module, with the place in the sources of each of its lines.
// Usage: node bundle.mjs ENTRY OUT, from the plugin's folder.
import { writeFileSync } from "node:fs";
import { SourceMap } from "node:module";
import { basename } from "node:path";
import { rolldown } from "rolldown";

const [entry, out] = process.argv.slice(2);
try {
  const bundle = await rolldown({ input: entry, external: /^(tenter|wasi):/ });
  const { output } = await bundle.generate({ format: "esm", sourcemap: "hidden" });
  const [{ code, map }] = output;
  const sources = new SourceMap(JSON.parse(map.toString()));
  const places = code.split("\n").map((line, at) => {
    const { originalSource, originalLine } = sources.findEntry(at, line.length);
    return originalSource ? `${basename(originalSource)}:${originalLine + 1}` : "";
  });
  writeFileSync(out, `${code}\nglobalThis.tenterPlaces = ${JSON.stringify(places)};\n`);
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
