import { mkdir, readdir, readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { badInput } from "../../../shared/base/errors.js";
import { type Json, type JsonObject, listAt, textAt } from "../../../shared/base/json.js";
import { quote } from "../../../shared/base/suggest.js";
import { withoutCredentials } from "../../../shared/work/source-uri.js";
import { treeLimits, treeTooLarge } from "../workspace/file-tree.js";
import { programMessage } from "../workspace/program-messages.js";
import { checkAddress } from "../workspace/repositories.js";
import type { Workspace } from "../workspace/workspace.js";
import { formatYamlFile, parseYamlFile } from "../yaml-files.js";

export interface RemoteChart {
  /** A name in `repo`, or else a URL. */
  chart: string;
  /** A URL, or `@NAME` for a repository that the user has added to Helm. */
  repo?: string;
  version?: string;
}

export function isUrl(text: string): boolean {
  return /^[a-z][a-z0-9+]*:\/\//i.test(text);
}

function withoutSlash(url: string): string {
  return url.replace(/\/+$/, "");
}

export function titleOf({ chart, repo }: RemoteChart): string {
  return repo ? `${withoutSlash(withoutCredentials(repo))}/${chart}` : withoutCredentials(chart);
}

/** The repositories of `helm repo add`, which hold their passwords and certificates. */
function usersRepositories(workspace: Workspace): Promise<Json[]> {
  return workspace.once(["helm repositories"], async () => {
    const { stdout } = await workspace.withFolder((cwd) =>
      workspace.run("helm", ["env", "HELM_REPOSITORY_CONFIG"], { cwd, credentials: true }),
    );
    const path = stdout.toString().trim();
    return listAt(parseYamlFile(await readFile(path).catch(() => ""), path)[0], "repositories");
  });
}

/** Helm's settings for downloads that leave the user's cache and list of repositories as they are. */
function settingsIn(folder: string): NodeJS.ProcessEnv {
  return {
    HELM_CACHE_HOME: folder,
    HELM_CONTENT_CACHE: join(folder, "content"),
    HELM_REPOSITORY_CACHE: join(folder, "indexes"),
    HELM_REPOSITORY_CONFIG: join(folder, "repositories.yaml"),
  };
}

/** Settings in which the repository is called `source`, with its index downloaded. */
function openRepository(workspace: Workspace, repo: string): Promise<NodeJS.ProcessEnv> {
  return workspace.once(["chart repository", repo], async () => {
    const alias = /^(?:@|alias:)(.*)/.exec(repo)?.[1];
    const added = (await usersRepositories(workspace)).find((entry) =>
      alias ? textAt(entry, "name") === alias : withoutSlash(textAt(entry, "url")) === withoutSlash(repo),
    ) as JsonObject | undefined;
    const url = textAt(added, "url") || repo;
    if (!isUrl(url)) throw badInput(`the repository ${quote(repo)} is neither a URL nor one that helm knows`);
    checkAddress(workspace, url);
    const cwd = await workspace.newFolder();
    const repositories = [{ ...added, name: "source", url }];
    await writeFile(join(cwd, "repositories.yaml"), formatYamlFile([{ repositories }]));
    const env = settingsIn(cwd);
    const update = await workspace.run("helm", ["repo", "update"], { cwd, credentials: true, env });
    if (update.succeeded) return env;
    // The cause is on stdout, under a line of progress.
    const cause = /^\t(.*)/m.exec(update.stdout.toString())?.[1] ?? update.stderr;
    throw badInput(
      `${withoutCredentials(url)}: the repository's index cannot be read: ${programMessage(cause)}`,
    );
  });
}

async function download(workspace: Workspace, remote: RemoteChart, cwd: string): Promise<Buffer> {
  const { chart, repo, version } = remote;
  if (repo && !/^\w[\w.-]*(\/\w[\w.-]*)*$/.test(chart))
    throw badInput(`with a repository, the chart must be a name, and ${quote(chart)} is none`);
  const indexed = repo !== undefined && !repo.startsWith("oci://");
  const reference = repo ? `${indexed ? "source" : withoutSlash(repo)}/${chart}` : chart;
  if (!indexed) checkAddress(workspace, reference);
  const env = indexed ? await openRepository(workspace, repo) : settingsIn(cwd);

  const destination = join(cwd, "pulled");
  const flags = [`--destination=${destination}`, ...(version ? [`--version=${version}`] : [])];
  const pull = (...more: string[]) =>
    workspace.run("helm", ["pull", ...flags, ...more, "--", reference], { cwd, credentials: true, env });
  await mkdir(destination);
  let output = await pull();
  // Like Docker, allow a registry without TLS only on this machine.
  const local = /^oci:\/\/(localhost|127(\.\d+){3}|\[::1\])[:/]/.test(reference);
  if (local && output.stderr.includes("HTTP response to HTTPS client")) output = await pull("--plain-http");
  const [file] = await readdir(destination);
  if (!output.succeeded || !file)
    throw badInput(`${titleOf(remote)}: helm cannot pull it: ${programMessage(output.stderr)}`);
  const path = join(destination, file);
  if ((await stat(path)).size > treeLimits.bytes) throw badInput(`${titleOf(remote)}: ${treeTooLarge}`);
  return readFile(path);
}

/** The archive of a chart in a repository or a registry, pulled with the user's Helm credentials. */
export function pullChart(workspace: Workspace, remote: RemoteChart): Promise<Buffer> {
  return workspace.once(["helm pull", remote.repo, remote.chart, remote.version], () =>
    workspace.withFolder((cwd) => download(workspace, remote, cwd)),
  );
}
