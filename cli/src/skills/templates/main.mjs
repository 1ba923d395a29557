import { json } from "node:stream/consumers";

const { text } = await json(process.stdin);
const words = text.split(/\s+/).filter(Boolean);
if (words.length === 0) {
  console.log(JSON.stringify({ error: "the text is empty" }));
  process.exitCode = 1;
} else {
  console.log(JSON.stringify({ words: words.length }));
}
