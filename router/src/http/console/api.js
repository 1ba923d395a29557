// The router's JSON API. Numbers that JavaScript would change keep their digits.

const TOKEN = "skillway-token";

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (value) => (value ? sessionStorage.setItem(TOKEN, value) : sessionStorage.removeItem(TOKEN)),
};

/** @param {string} text */
export function parse(text) {
  return JSON.parse(text, (_, value, context) => {
    if (typeof value !== "number") return value;
    if (!context) throw new Error("This browser is too old to show numbers exactly.");
    return String(value) === context.source ? value : JSON.rawJSON(context.source);
  });
}

/** A refusal or fault of the mesh. */
export class Refusal extends Error {
  /** @param {{reason: string, message: string}} error */
  constructor(error) {
    super(`${error.reason}: ${error.message}`);
    this.details = error;
  }
}

/** @param {string} path @param {RequestInit} options */
async function send(path, options) {
  const headers = token.get() ? { authorization: `Bearer ${token.get()}` } : {};
  const response = await fetch(`v1/${path}`, { ...options, headers });
  const answer = parse(await response.text());
  if (!response.ok) throw new Refusal(answer.error);
  return answer;
}

/** @param {string} path @param {Record<string, unknown>} query */
export const get = (path, query = {}) => send(`${path}?${new URLSearchParams(query)}`, {});

/** @param {string} path @param {object} body */
export const post = (path, body) => send(path, { method: "POST", body: JSON.stringify(body) });

/** @param {string} name */
export const getSkill = (name) => get(`skills/${encodeURIComponent(name)}`);

/** The items under `key` on every page. @param {string} path @param {string} key */
export async function getAll(path, key, query = {}) {
  const items = [];
  let page_token = "";
  do {
    const page = await get(path, { ...query, page_token });
    items.push(...page[key]);
    page_token = page.next_page_token;
  } while (page_token);
  return items;
}
