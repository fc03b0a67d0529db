import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { hasCode, messageOf, SpokeworkError } from "../../shared/base/errors.js";
import { withoutCredentials } from "../../shared/work/source-uri.js";
import { privateFolder } from "../render/workspace/private-folder.js";
import { accessTo, type Credentials, removeKeyCopy } from "./credentials.js";
import { type GitOptions, gitMessage, gitOutput, runGit } from "./git.js";
import { commitOf, type History, type Relation, relationOf } from "./history.js";
import type { Remote } from "./remote.js";
import { plainAttributes, SafeCheckout } from "./safe-checkout.js";
import { type AllowedSigners, verifyCommit } from "./signatures.js";
import { mebibyte, TooLargeError, withinSize } from "./size-limit.js";

export interface MirrorOptions {
  remote: Remote;
  /** From `parseRef`. */
  ref: string;
  credentials?: Credentials;
  /** For the history as it is downloaded, and again for the files of one commit. */
  maxBytes: number;
  signal?: AbortSignal;
}

const followedRef = "refs/followed";

const fetchConfig: [string, string][] = [
  // The only address that is contacted is the one that was given.
  ["http.followRedirects", "false"],
  ["transfer.bundleURI", "false"],
  ["http.lowSpeedLimit", "1"],
  ["http.lowSpeedTime", "60"],
  // Objects stay in the pack that they came in, whose size is watched.
  ["fetch.unpackLimit", "1"],
  // An object is then unpacked in memory, where GIT_ALLOC_LIMIT refuses a huge one at once.
  ["core.bigFileThreshold", "1024g"],
];

/** A private copy of one branch of a remote repository, and a checkout of one of its commits. */
export class Mirror {
  readonly checkout: SafeCheckout;
  /** The remote, as it may be shown. */
  readonly uri: string;
  readonly #options: MirrorOptions;
  readonly #temporary = privateFolder("spokework-follow-");
  readonly #folder = this.#temporary.path;
  readonly #gitDir = join(this.#folder, "git");
  /** For all but fetching. The user's configuration could define a filter, which a .gitattributes could then run. */
  readonly #local: GitOptions;
  #empty = true;
  /** What the remote listed when it was too large, so that it is not downloaded again at each poll. */
  #tooLargeAt: string | undefined;

  constructor(options: MirrorOptions) {
    this.#options = options;
    this.uri = withoutCredentials(options.remote.url);
    const unconfigured = { GIT_CONFIG_NOSYSTEM: "1", GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_COUNT: "0" };
    const env = { ...unconfigured, GIT_DIR: this.#gitDir };
    this.#local = { cwd: this.#folder, env, signal: options.signal };
    this.checkout = new SafeCheckout(join(this.#folder, "checkout"), options.maxBytes, this.#local);
  }

  /** Fetches the branch, and returns its newest commit. */
  async update(): Promise<string> {
    // A cleaner of temporary files may have removed any part of the folder.
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    if (this.#empty) return this.#clone();
    try {
      return await this.#fetchBranch();
    } catch (error) {
      // What is too much may be a history that has since been rewritten.
      if (!(error instanceof TooLargeError) && (await this.#isIntact())) throw error;
      return this.#clone();
    }
  }

  verify(commit: string, signers: AllowedSigners): Promise<void> {
    return verifyCommit(commit, signers, this.#local);
  }

  historyOf(commit: string): History {
    return { uri: this.uri, revision: commit, relationTo: (other) => this.#relation(commit, other) };
  }

  /** Merges the packs of many fetches, once there are enough. */
  async compact(): Promise<void> {
    await runGit(["gc", "--auto", "--quiet"], { ...this.#local, config: [["gc.autoDetach", "false"]] });
  }

  close(): void {
    this.#temporary.remove();
  }

  async #clone(): Promise<string> {
    const { remote, ref, maxBytes } = this.#options;
    this.#empty = true;
    await rm(this.#gitDir, { recursive: true, force: true });
    await mkdir(join(this.#gitDir, "info"), { recursive: true });
    await writeFile(join(this.#gitDir, "info", "attributes"), plainAttributes);
    await gitOutput(["init", "--quiet", "--bare", "--template="], this.#local);
    const listed = await this.#contact(["ls-remote", "--", remote.url, ref]);
    if (listed === this.#tooLargeAt) throw new TooLargeError(maxBytes);
    try {
      const commit = await this.#fetchBranch();
      this.#empty = false;
      return commit;
    } catch (error) {
      if (error instanceof TooLargeError) this.#tooLargeAt = listed;
      await rm(this.#gitDir, { recursive: true, force: true });
      throw error;
    }
  }

  async #fetchBranch(): Promise<string> {
    await this.#fetch(`+${this.#options.ref}:${followedRef}`);
    return gitOutput(["rev-parse", "--verify", `${followedRef}^{commit}`], this.#local);
  }

  async #fetch(refspec: string): Promise<void> {
    const flags = [
      "--quiet",
      "--no-tags",
      "--no-recurse-submodules",
      "--no-auto-gc",
      "--no-write-fetch-head",
    ];
    await withinSize(join(this.#gitDir, "objects"), this.#options.maxBytes, (tooMuch) =>
      this.#contact(["fetch", ...flags, "--", this.#options.remote.url, refspec], tooMuch),
    );
  }

  /** Runs a command that talks to the remote. Only these get the credentials and the user's configuration. */
  async #contact(args: readonly string[], tooMuch?: AbortSignal): Promise<string> {
    const { remote, credentials = {}, maxBytes, signal } = this.#options;
    const { config = [], env, confidential } = await accessTo(remote, credentials, this.#folder);
    const { succeeded, stdout, stderr } = await runGit(args, {
      cwd: this.#folder,
      config: [...fetchConfig, ...config],
      env: {
        ...env,
        GIT_DIR: this.#gitDir,
        GIT_ALLOW_PROTOCOL: "https:http:ssh:file",
        GIT_ALLOC_LIMIT: String(Math.max(maxBytes, 64 * mebibyte)),
      },
      signal: AbortSignal.any([signal, tooMuch].filter((each) => each !== undefined)),
    })
      .catch((error: unknown) => {
        const overdue = hasCode(error, "InvalidArgument") && !(error instanceof TooLargeError);
        throw overdue ? this.#unreachable(messageOf(error)) : error;
      })
      .finally(() => removeKeyCopy(this.#folder));
    if (succeeded) return stdout.toString();
    if (/attempting to allocate \d+ over limit/.test(stderr)) throw new TooLargeError(maxBytes);
    throw stderr.includes("couldn't find remote ref")
      ? this.#missingRef()
      : this.#unreachable(gitMessage(stderr, confidential));
  }

  #missingRef(): Error {
    const branch = /^refs\/heads\/(.*)/.exec(this.#options.ref)?.[1];
    const what = branch ? `branch ${branch}; a tag is written refs/tags/${branch}` : this.#options.ref;
    return new SpokeworkError("NotFound", `${this.uri} has no ${what}`);
  }

  #unreachable(message: string): Error {
    // Without curl's timing, the same failure has the same message, and is recorded only once.
    const cause = message
      .replace(/ after \d+ (ms|milliseconds)/g, "")
      .replace(/returned error: 30\d/, "$&; redirects are not followed, so give the final URL")
      .replace(/could not read Username.*/, "it asks for a user and a password");
    return new SpokeworkError("Unavailable", `${this.uri} cannot be fetched: ${cause}`);
  }

  async #isIntact(): Promise<boolean> {
    return (await runGit(["rev-list", "--quiet", "--objects", "-1", followedRef], this.#local)).succeeded;
  }

  async #has(commit: string): Promise<boolean> {
    return (await runGit(["cat-file", "-e", commit], this.#local)).succeeded;
  }

  async #relation(commit: string, revision: string): Promise<Relation> {
    const relation = await relationOf(commit, revision, this.#local);
    const other = commitOf(revision);
    if (relation !== "unrelated" || !other || (await this.#has(other))) return relation;
    // Another follower may have applied a commit that was pushed after our fetch.
    await this.#fetchBranch();
    // A server may have dropped a commit that is on no branch, or refuse to send it.
    if (!(await this.#has(other)))
      await this.#fetch(other).catch(() => this.#options.signal?.throwIfAborted());
    return relationOf(commit, revision, this.#local);
  }
}
