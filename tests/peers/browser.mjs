// Opens a page in Chromium, and prints what it holds and what it did. A second argument names a screenshot.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const [file, screenshot] = process.argv.slice(2);
const candidates = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
const browser = await chromium.launch({ executablePath: candidates.find(existsSync) });
// The page's own policy is switched off, so that escaping alone has to hold.
const page = await browser.newPage({ bypassCSP: true, viewport: { width: 1000, height: 600 } });
const [url, requests] = [pathToFileURL(file).href, []];
await page.route("**/*", (route) => {
  if (route.request().url() === url) return route.continue();
  requests.push(route.request().url());
  return route.abort();
});
await page.goto(url);
const seen = await page.evaluate(() => ({
  text: document.body.textContent,
  tags: [...new Set([...document.body.querySelectorAll("*")].map((element) => element.localName))],
  ran: "ran" in window,
}));
if (screenshot) await page.screenshot({ path: screenshot, fullPage: true });
await browser.close();
console.log(JSON.stringify({ ...seen, requests }));
