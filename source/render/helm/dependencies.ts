import { badInput } from "../../../shared/base/errors.js";
import { type Json, listAt, textAt, valueAt } from "../../../shared/base/json.js";
import { quote } from "../../../shared/base/suggest.js";
import type { FileTree } from "../workspace/file-tree.js";
import { parseYamlFile } from "../yaml-files.js";

export interface Dependency {
  name: string;
  repository: string;
  /** The locked version, or else the range that the chart asks for. */
  version: string;
  /** The folder under `charts/` that already has it. */
  vendored?: string;
}

function parsed(files: FileTree, path: string): Json | undefined {
  const content = files.get(path);
  return content && parseYamlFile(content, path)[0];
}

function identityOf(entry: Json | undefined): Dependency {
  const version = String(valueAt(entry, "version") ?? "");
  return { name: textAt(entry, "name"), repository: textAt(entry, "repository"), version };
}

/** Helm also separates conditions by commas. A range that only Helm can read is taken to hold. */
async function satisfies(version: string, range: string): Promise<boolean> {
  if (version === range) return true;
  const semver = (await import("semver")).default;
  const spaced = range.replaceAll(",", " ");
  const options = { loose: true, includePrerelease: true };
  return (
    !semver.valid(version, options) ||
    !semver.validRange(spaced) ||
    semver.satisfies(version, spaced, options)
  );
}

async function findAsync<Item>(
  items: Item[],
  test: (item: Item) => Promise<boolean>,
): Promise<Item | undefined> {
  for (const item of items) if (await test(item)) return item;
  return undefined;
}

/** Throws unless a chart that was read from a folder is the dependency. Helm would ignore its alias and condition. */
export async function checkIsDependency(files: FileTree, wanted: Dependency): Promise<void> {
  const { name, version } = identityOf(parsed(files, "Chart.yaml"));
  if (name === wanted.name && (await satisfies(version, wanted.version))) return;
  throw badInput(
    `the dependency ${quote(wanted.name)} ${wanted.version} is ${quote(name)} ${version} in its folder; run: helm dependency update`,
  );
}

/** The subcharts under `charts/`, whose archives must have been unpacked. */
export function subchartsOf(files: FileTree): (Dependency & { vendored: string })[] {
  return [...files.keys()].flatMap((path) => {
    const [, vendored] = /^(charts\/[^/_.][^/]*)\/Chart\.yaml$/.exec(path) ?? [];
    return vendored ? { ...identityOf(parsed(files, path)), vendored } : [];
  });
}

/** What a chart depends on, at the versions of its lock file. Throws if the lock file is out of date. */
export async function dependenciesOf(
  files: FileTree,
): Promise<{ dependencies: Dependency[]; locked: boolean }> {
  // Charts of apiVersion v1 list them in files of their own.
  const declared = listAt(parsed(files, "requirements.yaml") ?? parsed(files, "Chart.yaml"), "dependencies");
  const lock = parsed(files, "Chart.lock") ?? parsed(files, "requirements.lock");
  const entries = listAt(lock, "dependencies").map(identityOf);
  const subcharts = subchartsOf(files);
  const dependencies: Dependency[] = [];
  for (const [index, wanted] of declared.map(identityOf).entries()) {
    const { name, repository } = wanted;
    const isAlias = /^(@|alias:)/.test(repository);
    // One chart can be listed twice, under aliases, and the lock file keeps the order.
    const entry = await findAsync([...entries.slice(index, index + 1), ...entries], async (candidate) => {
      const sameRepository =
        isAlias || candidate.repository.replace(/\/$/, "") === repository.replace(/\/$/, "");
      return candidate.name === name && sameRepository && satisfies(candidate.version, wanted.version);
    });
    const { version } = entry ?? wanted;
    // One without a repository is a part of the chart, and Helm takes it at any version.
    const subchart = await findAsync(
      subcharts,
      async (sub) => sub.name === name && (!repository || satisfies(sub.version, version)),
    );
    if (lock && !entry && !subchart) {
      throw badInput(
        `the lock file does not have the dependency ${quote(name)} as Chart.yaml asks for it; run: helm dependency update`,
      );
    }
    dependencies.push({ name, repository, version, vendored: subchart?.vendored });
  }
  return { dependencies, locked: lock !== undefined };
}
