import { isInteger, parse, stringify } from "lossless-json";

/** Every integer that a double cannot hold has at least this many digits. */
const LONG_DIGITS = /\d{16}/;

function parseNumber(text: string): number | bigint {
  const number = Number(text);
  return isInteger(text) && !Number.isSafeInteger(number) ? BigInt(text) : number;
}

/** `JSON.parse`, but an integer beyond `Number.MAX_SAFE_INTEGER` becomes a `bigint`. */
export function parseJson(text: string): unknown {
  return LONG_DIGITS.test(text) ? parse(text, null, parseNumber) : JSON.parse(text);
}

/** `JSON.stringify`, but a `bigint` is written as a number, and `undefined` as null. */
export function stringifyJson(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "null";
  } catch {
    return stringify(value) ?? "null";
  }
}
