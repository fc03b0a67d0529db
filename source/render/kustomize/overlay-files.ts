import { join, relative, resolve } from "node:path";
import { at, badInput, placed } from "../../../shared/base/errors.js";
import { isObject, type Json, type JsonObject, setMember } from "../../../shared/base/json.js";
import { shown } from "../../manifest/files.js";
import { sopsFormatOf } from "../sops/encrypted-file.js";
import { type FileTree, SizeLimit } from "../workspace/file-tree.js";
import { checkAddress } from "../workspace/repositories.js";
import { nameOf } from "../workspace/root.js";
import type { Workspace } from "../workspace/workspace.js";
import { formatYamlFile, parseYamlFile } from "../yaml-files.js";

export interface OverlayFiles {
  /** The overlay's real path, which the paths of `files` are relative to. */
  folder: string;
  files: FileTree;
  /** It names a URL, so its files do not decide its output alone. */
  remote: boolean;
}

const kustomizationNames = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/**
 * What a field's strings name, in a kustomization and in a built-in plugin's configuration. A `resource` is a file or
 * another kustomization. A `plugin` is one of those, or the configuration itself.
 */
type Role = "resource" | "plugin" | "file" | "keyed file";
const fieldsByRole: Record<Role, string[]> = {
  resource: ["resources", "bases", "components"],
  plugin: ["generators", "transformers", "validators"],
  file: ["crds", "configurations", "patchesstrategicmerge", "path", "paths", "envs", "env", "targetfilepath"],
  "keyed file": ["files"],
};
/** These hold the user's own keys, or field paths under the name `path`. */
const withoutFiles = /^(common)?(labels|annotations)$|^(metadata|options|generatoroptions|\w*fieldspecs)$/;

/** Go matches a field's name in any letter case. */
function folded(key: string): string {
  return key.toUpperCase().toLowerCase();
}

function roleOf(field: string): Role | undefined {
  return (Object.keys(fieldsByRole) as Role[]).find((role) => fieldsByRole[role].includes(field));
}

/**
 * Collects the files that an overlay uses, and no others, so that another environment's encrypted files need no key.
 * Each kustomization is written anew from what was checked here, with every path starting in `./` or `../`, so that
 * Kustomize can read nothing else into it, nor take a folder for a repository.
 */
export async function readOverlayFiles(workspace: Workspace, path: string): Promise<OverlayFiles> {
  const { root } = workspace;
  const top = await root.get(path);
  const overlay: OverlayFiles = { folder: top.real, files: new Map(), remote: false };
  const limit = new SizeLimit();
  const visited = new Set<string>();

  async function addKustomization(folder: string): Promise<void> {
    if (visited.has(folder)) return;
    visited.add(folder);
    const candidates = kustomizationNames.map((name) => join(folder, name));
    const found = await Promise.all(candidates.map((file) => root.find(file)));
    if (!found.some(Boolean)) throw badInput(`${shown(nameOf(folder))} has no kustomization.yaml`);
    for (const [index, file] of candidates.entries()) if (found[index]) await addConfiguration(file, folder);
  }

  async function addConfiguration(file: string, folder: string): Promise<void> {
    const name = shown(nameOf(file));
    const content = await root.readFile(file, limit);
    if (sopsFormatOf(content, file))
      throw badInput(`${name} is encrypted; encrypt the files that it names instead`);
    const checked = await followAll(parseYamlFile(content, name), folder, name);
    overlay.files.set(relative(overlay.folder, file), formatYamlFile(checked));
  }

  async function followAll(values: Json[], folder: string, name: string, role?: Role): Promise<Json[]> {
    const followed: Json[] = [];
    for (const value of values) followed.push(await follow(value, folder, name, role));
    return followed;
  }

  async function follow(value: Json, folder: string, name: string, role?: Role): Promise<Json> {
    if (typeof value === "string") return role ? followText(value, folder, name, role) : value;
    if (Array.isArray(value)) return followAll(value, folder, name, role);
    if (!isObject(value)) return value;
    const copy: JsonObject = {};
    for (const [key, member] of Object.entries(value)) {
      const field = folded(key);
      if (field.startsWith("helmchart"))
        throw badInput(`${name}: ${key} is not supported; name the chart with "helm" in workload.from`);
      setMember(
        copy,
        key,
        withoutFiles.test(field) ? member : await follow(member, folder, name, roleOf(field)),
      );
    }
    return copy;
  }

  async function followText(text: string, folder: string, name: string, role: Role): Promise<string> {
    if (role === "keyed file") {
      const start = text.indexOf("=") + 1;
      return text.slice(0, start) + (await followText(text.slice(start), folder, name, "file"));
    }
    if (text === "") return text;
    const isUrl = /^(git::)?[a-z][a-z0-9+]*:\/\//i.test(text);
    // A patch or a plugin's configuration may be written in place of its file's name.
    if (!isUrl && /\n|^\s*\{/.test(text)) {
      if (role === "resource") throw badInput(`${name}: a resource must be a path or a URL`);
      if (role === "file") return text;
      return formatYamlFile(await followAll(parseYamlFile(text, name), folder, name)).toString();
    }
    const target = resolve(folder, text);
    const entry = isUrl
      ? undefined
      : await root.find(target).catch((error) => Promise.reject(placed(name, error)));
    if (!entry && (isUrl || (role !== "file" && /^(git::)?([\w-]+@|github\.com[/:])/i.test(text)))) {
      at(name, () => checkAddress(workspace, text));
      overlay.remote = true;
      return text;
    }
    if (entry?.stats.isDirectory() && role !== "file") {
      // Its output is the configuration, which could name any URL.
      if (role === "plugin" && workspace.restricted)
        throw badInput(`${name}: here a plugin's configuration must be a file, and not a folder`);
      await addKustomization(entry.real);
      return `./${relative(folder, entry.real)}`;
    }
    // Kustomize reports a missing file itself.
    if (entry && role === "plugin") await addConfiguration(target, folder);
    else if (entry && !overlay.files.has(relative(overlay.folder, target)))
      overlay.files.set(relative(overlay.folder, target), await root.readFile(target, limit));
    return `./${relative(folder, target)}`;
  }

  if (!top.stats.isDirectory()) throw badInput(`${shown(nameOf(path))} is not a folder`);
  await addKustomization(top.real);
  return overlay;
}
