// Drives a headless browser for the tests. Each line of input is an expression over its `page`, and each line of output
// is its value. `faults` lists the page's errors and dialogs, and `requests` all that it fetched.
const readline = require("node:readline");

const AsyncFunction = (async () => {}).constructor;
const VIEWPORT = { width: 1280, height: 900 };

/** Playwright drives only its own build of Firefox, so there `page` is Puppeteer's. @param {string} executablePath */
async function launch(executablePath) {
  if (executablePath.includes("firefox")) {
    const browser = await require("puppeteer-core").launch({ browser: "firefox", executablePath, defaultViewport: VIEWPORT, timeout: 120_000 });
    return { browser, page: await browser.newPage() };
  }
  const browser = await require("playwright-core").chromium.launch({ executablePath, args: ["--disable-gpu"] });
  const context = await browser.newContext({ viewport: VIEWPORT });
  return { browser, page: await context.newPage() };
}

/** @param {string} executablePath */
async function main(executablePath) {
  const { browser, page } = await launch(executablePath);
  const [faults, requests] = [[], []];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("dialog", (dialog) => dialog.dismiss(faults.push(`a dialog: ${dialog.message()}`)));
  page.on("request", (request) => requests.push(request.url()));
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const run = new AsyncFunction("page", "faults", "requests", `return ${line}`);
    const answer = await run(page, faults, requests).then((value) => ({ value }), (error) => ({ error: error.message }));
    console.log(JSON.stringify(answer));
  }
  await browser.close();
}

main(process.argv[2]);
