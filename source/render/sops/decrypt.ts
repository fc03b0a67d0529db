import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { at, badInput } from "../../../shared/base/errors.js";
import { shown } from "../../manifest/files.js";
import { digestOf, type FileTree } from "../workspace/file-tree.js";
import { programMessage } from "../workspace/program-messages.js";
import { checkAddress } from "../workspace/repositories.js";
import type { Workspace } from "../workspace/workspace.js";
import { withDummyValues } from "./dummy-values.js";
import { decryptedValues, keyServicesOf, sopsFormatOf } from "./encrypted-file.js";

/** A file as a program will read it. */
export interface Plaintext {
  name: string;
  content: Buffer;
  /** The file as anyone who can read the repository sees it. */
  stored: Buffer;
  /** The values that were encrypted; none for a plain file. */
  decrypted: string[];
}

export function plainFile(name: string, content: Buffer): Plaintext {
  return { name, content, stored: content, decrypted: [] };
}

/** Decrypts a file if SOPS encrypted it. `name` stands for it in messages. */
export async function decryptFile(workspace: Workspace, name: string, stored: Buffer): Promise<Plaintext> {
  const format = sopsFormatOf(stored, name);
  if (!format) return plainFile(name, stored);
  if (workspace.dummy)
    return {
      name,
      content: withDummyValues(format, stored, shown(name), workspace.dummy),
      stored,
      decrypted: [],
    };
  for (const url of workspace.restricted ? keyServicesOf(format, stored, name) : [])
    at(shown(name), () => checkAddress(workspace, url));

  const content = await workspace.once(["sops", format, digestOf([stored])], () =>
    workspace.withFolder(async (cwd) => {
      const copy = join(cwd, "encrypted");
      await writeFile(copy, stored);
      const types = [`--input-type=${format}`, `--output-type=${format}`];
      const args = ["--config=/dev/null", "--decrypt", ...types, copy];
      const { succeeded, stdout, stderr } = await workspace.run("sops", args, { cwd, credentials: true });
      if (succeeded) return stdout;
      const cause = programMessage(stderr.replace(/^\s*\| ?/gm, " "), [[copy, name]]);
      throw badInput(`${shown(name)}: sops cannot decrypt it: ${cause}`);
    }),
  );
  return { name, content, stored, decrypted: decryptedValues(format, stored, content, shown(name)) };
}

/** `folder` stands for the tree's folder in messages. */
export async function decryptTree(
  workspace: Workspace,
  tree: FileTree,
  folder: string,
): Promise<{ files: FileTree; plaintext: Plaintext[] }> {
  const files: FileTree = new Map();
  const plaintext: Plaintext[] = [];
  for (const [path, stored] of tree) {
    const file = await decryptFile(workspace, join(folder, path), stored);
    files.set(path, file.content);
    plaintext.push(file);
  }
  return { files, plaintext };
}
