import { createReadStream } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { getSystemErrorMap } from "node:util";
import { at, badInput } from "../../shared/base/errors.js";
import { type Budget, spend } from "./input-limits.js";

export type ByteSource = AsyncIterable<Uint8Array | string>;

/** By byte-order mark. As in kubectl, text without one is UTF-8. */
const encodings: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };

/** A path as a message shows it: on one line, and safe to paste into a shell. */
export function shown(path: string): string {
  if (/^[\p{L}\p{M}\p{N}_@%+=:,./-]+$/u.test(path)) return path;
  return `'${path.replace(/\p{Cc}/gu, "?").replaceAll("'", "'\\''")}'`;
}

export function unreadable(path: string): (error: NodeJS.ErrnoException) => never {
  return (error) => {
    const cause = getSystemErrorMap().get(error.errno ?? 0)?.[1] ?? error.message;
    throw badInput(`${shown(path)}: cannot be read: ${cause}`);
  };
}

/** Stdin, or what a shell makes of `<(…)`. */
export function isPipe(path: string): boolean {
  return /^(-|\/dev\/stdin|\/(dev|proc\/self)\/fd\/\d+)$/.test(path);
}

export function isManifestFile(name: string): boolean {
  return /\.(ya?ml|json)$/i.test(name);
}

/** The tool that renders a folder with a file of this name. */
export function toolOfFile(name: string): "helm" | "kustomize" | undefined {
  if (name === "Chart.yaml") return "helm";
  return /^(kustomization\.ya?ml|Kustomization)$/.test(name) ? "kustomize" : undefined;
}

/** The file itself, or the manifest files at any depth under a folder, in the order of their names. */
export async function filesUnder(path: string): Promise<{ files: string[]; folder: boolean }> {
  if (/^https?:\/\//i.test(path))
    throw badInput("-f takes no URL; use: curl -fsSL URL | spokework apply -f -");
  if (!(await stat(path).catch(unreadable(path))).isDirectory()) return { files: [path], folder: false };
  const files: string[] = [];
  await collect(path, files, new Set());
  return { files, folder: true };
}

// Whatever cannot be read is an error: a work that silently lacks a file would prune that file's objects.
async function collect(folder: string, files: string[], visited: Set<string>): Promise<void> {
  if (visited.size === visited.add(await realpath(folder).catch(unreadable(folder))).size) return;
  const entries = await readdir(folder, { withFileTypes: true }).catch(unreadable(folder));
  const pipe = " | spokework apply -f -";
  if (entries.some(({ name }) => toolOfFile(name) === "helm")) {
    throw badInput(
      `${shown(folder)} is a Helm chart; give it to --helm, or use: helm template NAME ${shown(folder)} --include-crds${pipe}`,
    );
  }
  if (entries.some(({ name }) => toolOfFile(name) === "kustomize")) {
    throw badInput(
      `${shown(folder)} has a kustomization.yaml; give it to -k, or use: kustomize build ${shown(folder)}${pipe}`,
    );
  }
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    if (entry.name.startsWith(".")) continue;
    const path = join(folder, entry.name);
    const target = entry.isSymbolicLink() ? await stat(path).catch(unreadable(path)) : entry;
    if (target.isDirectory()) await collect(path, files, visited);
    else if (target.isFile() && isManifestFile(entry.name)) files.push(path);
  }
}

export function readFileText(path: string, budget: Budget): Promise<string> {
  return readText(createReadStream(path, { highWaterMark: 256 * 1024 }), shown(path), budget).catch(
    (error) => ("errno" in error ? unreadable(path)(error) : Promise.reject(error)),
  );
}

/** Stops reading as soon as the budget is spent. */
export async function readText(source: ByteSource, name: string, budget: Budget): Promise<string> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of source) {
    const bytes = typeof chunk === "string" ? Buffer.from(chunk) : chunk;
    at(name, () => spend(budget, "textBytes", bytes.length));
    chunks.push(bytes);
  }
  return decodeText(Buffer.concat(chunks), name);
}

export function decodeText(bytes: Buffer, name: string): string {
  const encoding = encodings[bytes.toString("hex", 0, 2)] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw badInput(
      `${name}: the text is not in ${encoding.toUpperCase()}; save it as UTF-8, not in a Windows code page`,
    );
  }
}
