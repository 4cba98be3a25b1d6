// Drives headless Chromium for the tests. Each line of input is an expression over Playwright's `page`, and each line
// of output is its value. `faults` lists the page's errors and dialogs, and `requests` all that it fetched.
const readline = require("node:readline");
const { chromium } = require("playwright-core");

const AsyncFunction = (async () => {}).constructor;

async function main(executablePath) {
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu"] });
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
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
