import { join, relative } from "node:path";
import { badInput } from "../../../shared/base/errors.js";
import { isObject, listAt, valueAt } from "../../../shared/base/json.js";
import { secretValuesOf } from "../../../shared/secrets/mask.js";
import { shown } from "../../manifest/files.js";
import { parseDocuments } from "../../manifest/read.js";
import { type Entry, type EntryContext, openInput } from "../entry.js";
import { fillPath } from "../placeholders.js";
import { decryptTree, type Plaintext } from "../sops/decrypt.js";
import { digestOf, digestOfTree, writeTree } from "../workspace/file-tree.js";
import { programMessage } from "../workspace/program-messages.js";
import { nameOf } from "../workspace/root.js";
import type { Workspace } from "../workspace/workspace.js";
import { parseYamlFile, scalarsOf } from "../yaml-files.js";
import { type OverlayFiles, readOverlayFiles } from "./overlay-files.js";

interface Build {
  text: string;
  plaintext: Plaintext[];
}

/** The values of a file's Secrets and of its `secretGenerator`. Kustomize's errors quote whole objects. */
function secretValuesIn({ name, content }: Plaintext): string[] {
  try {
    return parseYamlFile(content, name).flatMap((document) => [
      ...(isObject(document) ? scalarsOf([...secretValuesOf(document).values()]) : []),
      ...listAt(document, "secretGenerator")
        .flatMap((generator) => scalarsOf(valueAt(generator, "literals")))
        .map((literal) => literal.slice(literal.indexOf("=") + 1)),
    ]);
  } catch {
    // A generator's input need not be YAML.
    return [];
  }
}

function build(workspace: Workspace, overlay: OverlayFiles): Promise<Build> {
  return workspace.once(["kustomize build", overlay.folder], () =>
    workspace.withFolder(async (cwd) => {
      const { files, plaintext } = await decryptTree(workspace, overlay.files, nameOf(overlay.folder));
      const rootCopy = join(cwd, "root");
      const folder = join(rootCopy, relative(workspace.root.path, overlay.folder));
      await writeTree(folder, files);
      const { succeeded, stdout, stderr } = await workspace.run("kustomize", ["build", folder], {
        cwd,
        credentials: overlay.remote,
        // A remote base's submodule could otherwise name a local repository.
        env: { GIT_ALLOW_PROTOCOL: "https:http:ssh", GIT_TERMINAL_PROMPT: "0" },
      });
      if (succeeded) return { text: stdout.toString(), plaintext };
      const errors = stderr.replace(/^# Warning: .*$/gm, "");
      const confidential = plaintext.flatMap((file) => [...file.decrypted, ...secretValuesIn(file)]);
      const cause = programMessage(errors, [[rootCopy, nameOf(workspace.root.path)]], confidential);
      throw badInput(`${shown(nameOf(overlay.folder))}: kustomize failed: ${cause}`);
    }),
  );
}

async function readOverlay(workspace: Workspace, path: string): Promise<OverlayFiles & { digest: string }> {
  const overlay = await readOverlayFiles(workspace, path);
  // Only a build shows whether a remote base has changed.
  const output = overlay.remote ? (await build(workspace, overlay)).text : "";
  return { ...overlay, digest: digestOf([digestOfTree(overlay.files), output]) };
}

/** `kustomize:` names a folder that has a kustomization. */
export async function openKustomizeEntry(written: string, { workspace, base }: EntryContext): Promise<Entry> {
  const input = await openInput(written, (cluster) => {
    const path = fillPath(base, written, cluster);
    return workspace.once(["overlay", path], () => readOverlay(workspace, path));
  });
  return {
    description: `kustomize ${written}`,
    inputs: [input],
    async render({ cluster }) {
      const overlay = await input.forCluster(cluster);
      const { text, plaintext } = await build(workspace, overlay);
      const name = shown(nameOf(overlay.folder));
      const { documents } = parseDocuments(text, `${name} (built)`);
      if (documents.length === 0) throw badInput(`${name}: no manifests found: kustomize printed none`);
      return { documents, plaintext };
    },
  };
}
