// Drives the console in Chromium. Given a token, it signs in; otherwise it goes through every page.

const assert = require("node:assert/strict");
const { chromium } = require("playwright-core");

const [executablePath, base, token] = process.argv.slice(2);

async function signIn(page) {
  await page.goto(`${base}/#/workers`);
  for (const [attempt, words] of [
    ["sw_wrong", "UNAUTHENTICATED"],
    [token, "No worker has registered."],
  ]) {
    await page.getByLabel("Token").fill(attempt);
    await page.keyboard.press("Enter");
    await page.getByText(words).waitFor();
  }
}

async function tour(page) {
  const see = (words) => page.getByText(words).first().waitFor();
  const press = (role, name) => page.getByRole(role, { name, exact: true }).first().press("Enter");
  const open = async (name) => {
    await page.getByRole("navigation").getByRole("link", { name }).press("Enter");
    await page.getByRole("heading", { name, level: 1 }).waitFor();
  };
  const shoot = (name) =>
    process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });

  await page.goto(base);
  await see("<img src=x onerror=alert(1)>");
  await shoot("skills");
  await page.keyboard.press("/");
  await page.keyboard.type("sums");
  assert.equal(await page.locator("tbody tr").count(), 1);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.getByRole("img", { name: "total needs rates" }).waitFor();
  await shoot("contract");

  await open("Playground");
  await page.getByLabel("Request").fill("pay a bill");
  await page.keyboard.press("Enter");
  const call = async () => {
    await page.getByLabel("amount").fill("9007199254740993");
    await page.keyboard.press("Enter");
  };
  await call();
  await see("This call runs once it is approved.");
  await shoot("playground");

  const approver = await page.context().newPage();
  await approver.goto(`${base}/#/approvals`);
  await approver.getByText('"amount": 9007199254740993').waitFor();
  await approver.getByRole("button", { name: "Approve" }).press("Enter");
  await approver.getByText("No call is waiting.").waitFor();
  await approver.close();
  await press("button", "Call again");
  await see('"amount": 9007199254740993');

  await open("Plans");
  const steps = [{ skill: "rates" }, { skill: "total", after: ["rates"] }];
  await page.getByRole("textbox").fill(JSON.stringify({ steps }));
  await press("button", "Run");
  await page.getByRole("img", { name: "total needs rates" }).waitFor();
  await shoot("plans");

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await press("button", "Light or dark");
  assert.notEqual(await background(), light);

  await open("Health");
  await press("link", "total");
  await page.getByRole("img", { name: "p99 latency" }).first().waitFor();
  await shoot("health");
  for (const [name, words] of [
    ["Runs", "NEEDS_APPROVAL"],
    ["Workers", "serving"],
    ["Approvals", "spent"],
  ]) {
    await open(name);
    await see(words);
    await shoot(name.toLowerCase());
  }

  await open("Rollouts");
  await shoot("rollouts");
  page.once("dialog", (dialog) => dialog.accept());
  await press("button", "Roll back 2.0.0");
  await see("2.0.0 rolled back");
}

async function main() {
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  const context = await browser.newContext({ viewport: { width: 1280, height: 760 } });
  const troubles = [];
  context.setDefaultTimeout(60_000);
  context.on("weberror", (error) => troubles.push(String(error.error())));
  context.on("request", (request) => request.url().startsWith(base) || troubles.push(request.url()));
  try {
    await (token ? signIn : tour)(await context.newPage());
  } finally {
    await browser.close();
    assert.deepEqual(troubles, []);
  }
}

main();
