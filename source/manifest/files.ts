import { createReadStream, readFileSync, statSync } from "node:fs";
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

/** The folder of a chart or a kustomization, whose files are not manifests until they are rendered. */
export interface ToolFolder {
  path: string;
  tool: "helm" | "kustomize";
}

export function notManifests({ path, tool }: ToolFolder): Error {
  const pipe = " | spokework apply -f -";
  return badInput(
    tool === "helm"
      ? `${shown(path)} is a Helm chart; give it to --helm, or use: helm template NAME ${shown(path)} --include-crds${pipe}`
      : `${shown(path)} has a kustomization.yaml; give it to -k, or use: kustomize build ${shown(path)}${pipe}`,
  );
}

export interface FoundFile {
  path: string;
  /** The outermost one that holds it. */
  toolFolder?: ToolFolder;
}

/** Throws for a path that may not be read. It is asked before a link is followed. */
export type Confine = (path: string) => Promise<unknown>;

/** The file itself, or the manifest files at any depth under a folder, in the order of their names. */
export async function filesUnder(
  path: string,
  confine?: Confine,
): Promise<{ files: FoundFile[]; folder: boolean }> {
  if (/^https?:\/\//i.test(path))
    throw badInput("-f takes no URL; use: curl -fsSL URL | spokework apply -f -");
  await confine?.(path);
  if (!(await stat(path).catch(unreadable(path))).isDirectory()) return { files: [{ path }], folder: false };
  const files: FoundFile[] = [];
  await collect(path, files, new Set(), confine);
  return { files, folder: true };
}

// Whatever cannot be read is an error: a work that silently lacks a file would prune that file's objects.
async function collect(
  folder: string,
  files: FoundFile[],
  visited: Set<string>,
  confine: Confine | undefined,
  outer?: ToolFolder,
): Promise<void> {
  if (visited.size === visited.add(await realpath(folder).catch(unreadable(folder))).size) return;
  const entries = await readdir(folder, { withFileTypes: true }).catch(unreadable(folder));
  const tool = (["helm", "kustomize"] as const).find((each) =>
    entries.some(({ name }) => toolOfFile(name) === each),
  );
  const toolFolder = outer ?? (tool && { path: folder, tool });
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const { name } = entry;
    if (name.startsWith(".") || (tool === "helm" && name === "templates")) continue;
    const path = join(folder, name);
    if (entry.isSymbolicLink()) await confine?.(path);
    const target = entry.isSymbolicLink() ? await stat(path).catch(unreadable(path)) : entry;
    if (target.isDirectory()) await collect(path, files, visited, confine, toolFolder);
    else if (target.isFile() && (isManifestFile(name) || toolOfFile(name))) files.push({ path, toolFolder });
  }
}

const chunkBytes = 256 * 1024;

/** A stream for each of hundreds of small files would take as long as parsing them. */
async function* chunksOf(path: string): ByteSource {
  const stats = statSync(path);
  if (stats.isFile() && stats.size <= chunkBytes) yield readFileSync(path);
  else yield* createReadStream(path, { highWaterMark: chunkBytes });
}

export function readFileText(path: string, budget: Budget): Promise<string> {
  return readText(chunksOf(path), shown(path), budget).catch((error) =>
    "errno" in error ? unreadable(path)(error) : Promise.reject(error),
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
