// Usage: node page_speed.js CHROMIUM PAGE.html
//
// Prints how long the page takes to show its first frame, and to answer clicks on its chart and on its rows. Each time
// runs until the browser has painted.
const { pathToFileURL } = require("node:url");

const CLICKS = 15;

/** @param {string} executablePath @param {string} file */
async function main(executablePath, file) {
  const browser = await require("playwright-core").chromium.launch({ executablePath, args: ["--disable-gpu"] });
  const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
  const painted = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))";
  await page.goto(pathToFileURL(file).href);
  await page.waitForSelector("#frame h2");
  console.log(`open: ${Math.round(await page.evaluate(painted))} ms`);

  // A click is answered with the last change that it makes to the page.
  await page.evaluate(`{
    let clicked = 0;
    addEventListener("pointerup", () => { clicked = performance.now(); window.answer = null }, true);
    new MutationObserver(async () => { const now = await ${painted}; window.answer = now - clicked })
      .observe(document.body, { childList: true, subtree: true });
  }`);
  const clicks = {
    chart: (/** @type {number} */ at) => page.click("#chart", { position: { x: 100 + 70 * at, y: 100 } }),
    row: (/** @type {number} */ at) => page.locator("#pipelines tbody a").nth(at).click(),
  };
  for (const [name, click] of Object.entries(clicks)) {
    const times = [];
    for (let at = 0; at < CLICKS; at++) {
      await click(at);
      await page.waitForTimeout(1000);
      times.push(Math.round(await page.evaluate("window.answer ?? NaN")));
    }
    times.sort((one, other) => one - other);
    console.log(`${name}: median ${times[CLICKS >> 1]} ms, worst ${times.at(-1)} ms`);
  }
  await browser.close();
}

main(process.argv[2], process.argv[3]);
