import { join, resolve } from "node:path";
import { at, badInput, placed } from "../../../shared/base/errors.js";
import { quote } from "../../../shared/base/suggest.js";
import { shown } from "../../manifest/files.js";
import { type FileTree, SizeLimit } from "../workspace/file-tree.js";
import { nameOf } from "../workspace/root.js";
import type { Workspace } from "../workspace/workspace.js";
import { unpackChart } from "./archive.js";
import { checkIsDependency, type Dependency, dependenciesOf, subchartsOf } from "./dependencies.js";
import { parseHelmignore } from "./helmignore.js";
import { pullChart, type RemoteChart, titleOf } from "./pull.js";

/** A chart with all its subcharts as folders under `charts/`, however they were packaged or fetched. */
export interface ChartFiles {
  /** Its path or URL, for messages. */
  title: string;
  files: FileTree;
  warnings: string[];
}

interface Loading {
  workspace: Workspace;
  limit: SizeLimit;
  warnings: string[];
}

const subchartArchive = /^(?:charts\/[^/]+\/)*charts\/[^/_.][^/]*\.tgz$/;
/** This also ends a cycle of `file://` dependencies. */
const deepestSubchart = 16;

function addSubchart(files: FileTree, folder: string, subchart: FileTree): void {
  for (const [path, content] of subchart) files.set(`${folder}/${path}`, content);
}

async function unpackSubcharts(files: FileTree, title: string, limit: SizeLimit): Promise<FileTree> {
  if (!files.has("Chart.yaml")) throw badInput(`${shown(title)} is not a Helm chart: it has no Chart.yaml`);
  // Helm would apply it to the private copy, where subcharts are no longer archives.
  files.delete(".helmignore");
  // A Map's iteration reaches the entries that are added meanwhile, and so nested archives.
  for (const [path, content] of files) {
    if (!subchartArchive.test(path)) continue;
    if (path.split("/").length > 2 * deepestSubchart)
      throw badInput(`${shown(title)}: its subcharts nest too deeply`);
    files.delete(path);
    addSubchart(files, path.replace(/\.tgz$/, "-tgz"), await unpackChart(content, join(title, path), limit));
  }
  return files;
}

async function fromArchive(archive: Buffer, title: string, { limit }: Loading): Promise<FileTree> {
  return unpackSubcharts(await unpackChart(archive, title, limit), title, limit);
}

async function fromFolder(folder: string, loading: Loading, depth: number): Promise<FileTree> {
  const { workspace, limit } = loading;
  const title = nameOf(folder);
  if (depth > deepestSubchart) throw badInput(`${shown(title)}: its dependencies form a cycle`);
  const ignoreFile = join(folder, ".helmignore");
  const rules = (await workspace.root.find(ignoreFile))
    ? await workspace.root.readFile(ignoreFile, limit)
    : "";
  const ignored = at(shown(nameOf(ignoreFile)), () => parseHelmignore(rules.toString()));
  const own = await workspace.root.readTree(folder, limit, (path, isFolder) => !ignored(path, isFolder));
  const files = await unpackSubcharts(own, title, limit);
  await addDependencies(files, folder, loading, depth).catch((error) =>
    Promise.reject(placed(shown(title), error)),
  );
  return files;
}

/** Does in memory what `helm dependency build` would do to the folder. */
async function addDependencies(
  files: FileTree,
  folder: string,
  loading: Loading,
  depth: number,
): Promise<void> {
  const { dependencies, locked } = await dependenciesOf(files);
  const missing = dependencies.filter(({ vendored }) => !vendored);
  for (const { name, vendored } of subchartsOf(files)) {
    const isOtherVersion =
      missing.some((one) => one.name === name) && !dependencies.some((one) => one.vendored === vendored);
    if (isOtherVersion)
      for (const path of files.keys()) if (path.startsWith(`${vendored}/`)) files.delete(path);
  }

  async function load(dependency: Dependency): Promise<FileTree> {
    const { name, repository, version } = dependency;
    if (!repository)
      throw badInput(`the dependency ${quote(name)} ${version} is not in charts/, and names no repository`);
    if (repository.startsWith("file://")) {
      const local = await fromFolder(resolve(folder, repository.slice("file://".length)), loading, depth + 1);
      await checkIsDependency(local, dependency);
      return local;
    }
    if (!locked && !/^v?\d+\.\d+\.\d+(-|\+|$)/.test(version))
      loading.warnings.push(
        `the dependency ${quote(name)} has no lock file, so its version may change by itself`,
      );
    const remote = { chart: name, repo: repository, version };
    return fromArchive(await pullChart(loading.workspace, remote), titleOf(remote), loading);
  }
  const distinct = new Map(
    missing.map((one) => [`${one.name}-${one.version}`.replace(/^\W|[^\w.-]/g, "-"), one]),
  );
  for (const [name, dependency] of distinct) addSubchart(files, `charts/${name}`, await load(dependency));
}

/** `location` is an absolute path for a chart's folder or archive. */
export async function readChartFiles(
  workspace: Workspace,
  location: string | RemoteChart,
): Promise<ChartFiles> {
  const loading: Loading = { workspace, limit: new SizeLimit(), warnings: [] };
  const title = typeof location === "string" ? nameOf(location) : titleOf(location);
  async function read(): Promise<FileTree> {
    if (typeof location !== "string")
      return fromArchive(await pullChart(workspace, location), title, loading);
    const entry = await workspace.root.find(location);
    if (!entry)
      throw badInput(`${shown(title)}: no such chart; for one in a repository, give its repo and version`);
    if (entry.stats.isDirectory()) return fromFolder(entry.real, loading, 0);
    return fromArchive(await workspace.root.readFile(location, loading.limit), title, loading);
  }
  return { title, files: await read(), warnings: loading.warnings };
}
