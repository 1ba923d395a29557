import { randomBytes } from "node:crypto";

import { stringify } from "lossless-json";

/** Every integer that a double cannot hold matches, as do such digits in a string. */
const LONG_INTEGER = /(?<![\d.eE+-])-?[1-9]\d{15,}(?![\d.eE]|\s*:)/g;
/** Starts a string that stands in for a large integer. It is secret, so no real string does. */
const MARK = randomBytes(9).toString("base64");
const OPENING = `"${MARK}`;

/** `JSON.parse`, but an integer beyond `Number.MAX_SAFE_INTEGER` becomes a `bigint`. */
export function parseJson(text: string): unknown {
  // Node 20's JSON.parse shows no source text, and a parser in JavaScript is up to 35 times slower than it.
  const marked = markLargeIntegers(text);
  return marked === text ? JSON.parse(text) : restoreIntegers(JSON.parse(marked));
}

function markLargeIntegers(text: string): string {
  // The simpler pattern is much quicker to rule out.
  if (!/\d{16}/.test(text)) return text;
  const parts = [];
  let [copied, quote, inString] = [0, text.indexOf('"'), false];
  for (let match; (match = LONG_INTEGER.exec(text));) {
    const { 0: digits, index } = match;
    for (; quote >= 0 && quote < index; quote = text.indexOf('"', quote + 1)) {
      if (!isEscaped(text, quote)) inString = !inString;
    }
    if (inString || (digits.length < 18 && Number.isSafeInteger(Number(digits)))) continue;
    parts.push(text.slice(copied, index), OPENING, digits, '"');
    copied = LONG_INTEGER.lastIndex;
  }
  return copied ? parts.join("") + text.slice(copied) : text;
}

function isEscaped(text: string, index: number): boolean {
  let backslashes = 0;
  while (text[index - backslashes - 1] === "\\") backslashes++;
  return backslashes % 2 === 1;
}

function restoreIntegers(value: unknown): unknown {
  if (typeof value === "string") return value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) value[index] = restoreIntegers(value[index]);
  } else if (typeof value === "object" && value) {
    const members = value as Record<string, unknown>;
    for (const key of Object.keys(members)) members[key] = restoreIntegers(members[key]);
  }
  return value;
}

/** `JSON.stringify`, but a `bigint` is written as a number, and `undefined` as null. */
export function stringifyJson(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "null";
  } catch {
    return stringify(value) ?? "null";
  }
}
