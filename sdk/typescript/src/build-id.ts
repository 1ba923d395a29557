import { createHash, randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";

const CODE = /\.[cm]?[jt]sx?$|^(package(-lock)?\.json|yarn\.lock|pnpm-lock\.yaml)$/;
const MAX_ENTRIES = 5000;

/**
 * Names the code that this process runs: a digest of the code and lock files of the package that holds the main
 * script. Replicas share it, and so share cached results. Where there is no such package it is random, which is safe.
 */
export function buildId(): string {
  try {
    let folder = dirname(realpathSync(process.argv[1]!));
    while (!existsSync(join(folder, "package.json"))) {
      if (folder === dirname(folder)) throw new Error("no package");
      folder = dirname(folder);
    }
    return digest(folder);
  } catch {
    return randomBytes(8).toString("hex");
  }
}

function digest(root: string): string {
  const hash = createHash("sha256").update(realpathSync(process.argv[1]!).slice(root.length));
  const folders = [root];
  let entries = 0;
  for (const folder of folders) {
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      if (++entries > MAX_ENTRIES) throw new Error("too many files");
      const path = join(folder, entry.name);
      if (entry.name === "node_modules" || entry.name.startsWith(".")) continue;
      if (entry.isDirectory()) folders.push(path);
      else if (CODE.test(entry.name)) hash.update(entry.name).update(readFileSync(path));
    }
  }
  return hash.digest("hex").slice(0, 16);
}
