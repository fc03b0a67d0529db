import { X509Certificate } from "node:crypto";
import { resolve } from "node:path";
import type { Command } from "commander";
import { loadConfig } from "../../client/calls/config.js";
import { readClaims } from "../../hub/model/claims.js";
import { isPipe } from "../../source/manifest/files.js";
import { findRoot, locate } from "../../source/render/find-root.js";
import { checkoutOf, isWithin } from "../../source/render/workspace/root.js";
import type { ApplyFlags, Batch, BatchContext } from "./batch.js";
import { encryptedFiles } from "./encrypted-files.js";
import { namedPaths } from "./source-flags.js";

export interface Previewer {
  flags: ApplyFlags;
  /** Says which of the encrypted files that were read have changed. */
  encryptedFiles(context: BatchContext): Pick<Batch, "diff">;
}

async function roleOf(command: Command): Promise<string | undefined> {
  // A bad config is reported when the command connects, after any error in the input.
  const { cert } = await loadConfig(command.optsWithGlobals<{ config?: string }>().config).catch(() => ({
    cert: "",
  }));
  return cert ? readClaims(new X509Certificate(cert).subjectAltName)?.role : undefined;
}

/** The restricted mode's own root, unless the command line names a path outside it. The files have no say. */
function rootFor(flags: ApplyFlags): string | undefined {
  if (flags.restricted || flags.root !== undefined) return flags.root;
  const here = checkoutOf(process.cwd()) ?? process.cwd();
  const named = namedPaths(flags).filter((path) => !isPipe(path));
  const outside = named.find((path) => !isWithin(here, resolve(path)));
  const located = named.map((path) => locate(path));
  return outside === undefined ? undefined : findRoot(locate(outside), [], located);
}

/** How `diff` runs with a previewer's credential: restricted, and without decrypting. Undefined for other roles. */
export async function asPreviewer(flags: ApplyFlags, command: Command): Promise<Previewer | undefined> {
  if ((await roleOf(command)) !== "previewer") return undefined;
  /** The works and WorkSets that read each file. */
  const readers = new Map<string, Set<string>>();
  function onEncrypted({ name }: { name: string }, document: string): void {
    readers.set(name, (readers.get(name) ?? new Set<string>()).add(document));
  }
  return {
    flags: { ...flags, root: rootFor(flags), restricted: true, redacted: { onEncrypted } },
    encryptedFiles: (context) => ({ diff: () => encryptedFiles(context, readers) }),
  };
}
