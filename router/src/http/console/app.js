// The frame: navigation, signing in and the theme.

import { token } from "./api.js";
import { approvals } from "./approvals.js";
import { catalogue } from "./catalogue.js";
import { card, field, fill, h, heading, problem } from "./dom.js";
import { health } from "./health.js";
import { plans } from "./plans.js";
import { playground } from "./playground.js";
import { rollouts } from "./rollouts.js";
import { runs } from "./runs.js";
import { workers } from "./workers.js";

const PAGES = { skills: catalogue, playground, plans, health, runs, approvals, rollouts, workers };
const THEME = "skillway-theme";

const main = document.querySelector("main");
const signOut = document.querySelector("#sign-out");
const titleOf = (page) => page[0].toUpperCase() + page.slice(1);
let visits = 0;

function useToken(value) {
  token.set(value);
  show();
}

function signIn(error) {
  const input = h("input", { type: "password", required: "", autocomplete: "off", pattern: "\\s*[!-~]+\\s*" });
  const submit = (event) => {
    event.preventDefault();
    useToken(input.value.trim());
  };
  const hint = "From `skillway token create`. It is kept in this tab only.";
  return [
    heading("Sign in", "This mesh needs a token. Its roles decide which pages you can use."),
    token.get() && problem(error.message),
    card(null, h("form", { submit }, field("Token", input, hint), h("button", { class: "primary" }, "Sign in"))),
  ];
}

async function show() {
  const [, wanted, name = ""] = location.hash.split("/");
  const page = Object.hasOwn(PAGES, wanted) ? wanted : "skills";
  const item = (key) => h("a", { href: `#/${key}`, "aria-current": key === page && "page" }, titleOf(key));
  fill(document.querySelector("nav"), Object.keys(PAGES).map(item));
  document.title = `${titleOf(page)} · Skillway`;
  signOut.hidden = !token.get();
  const visit = ++visits;
  let content;
  try {
    content = await PAGES[page](decodeURIComponent(name));
  } catch (error) {
    const needsToken = error.details?.reason === "UNAUTHENTICATED";
    content = needsToken ? signIn(error) : [h("h1", {}, titleOf(page)), problem(error.message)];
  }
  if (visit !== visits) return;
  fill(main, content);
  if (visit > 1) main.focus({ preventScroll: true });
}

const root = document.documentElement.style;
root.colorScheme = localStorage.getItem(THEME) ?? "";
document.querySelector("#theme").addEventListener("click", () => {
  const isDark = root.colorScheme ? root.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.colorScheme = isDark ? "light" : "dark";
  localStorage.setItem(THEME, root.colorScheme);
});
document.querySelector("#skip").addEventListener("click", () => main.focus());
signOut.addEventListener("click", () => useToken(null));
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  main.querySelector("input, textarea")?.focus();
});
addEventListener("hashchange", show);
show();
