import { setMaxListeners } from "node:events";
import { realpathSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import pLimit from "p-limit";
import { badInput, messageOf, SpokeworkError } from "../../../shared/base/errors.js";
import { shown } from "../../manifest/files.js";
import { type PrivateFolder, privateFolder } from "./private-folder.js";
import { Root } from "./root.js";
import { type Output, runProgram } from "./run-program.js";

export type ProgramName = "helm" | "kustomize" | "sops";

/** One of two sets of made-up values. What differs between renders with each depends on a real value. */
export type Dummy = 1 | 2;

export interface WorkspaceOptions {
  /** Rendering reads only under this folder. */
  root: string;
  /** A program's path. The default leaves the search to PATH. */
  findProgram?(name: ProgramName): Promise<string>;
  /** For files that nobody has reviewed: only addresses under these repositories are contacted. */
  restricted?: { repositories: readonly string[] };
  /** Nothing is decrypted: each encrypted value becomes this dummy. */
  dummy?: Dummy;
  /** For each run of a program. The default is two minutes. */
  deadlineMs?: number;
  /** The user's environment, of which each program gets a part. */
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal;
}

export interface RunOptions {
  cwd: string;
  /** Whether it needs the user's credentials for repositories or keys. Otherwise it gets only paths and proxies. */
  credentials?: boolean;
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal;
}

/** A template can ask for any amount of memory. Linux counts Go's heap against this limit, in KiB. */
const withMemoryLimit = `ulimit -d ${2 * 1024 * 1024} 2>/dev/null; exec "$0" "$@"`;

/** Where rendering happens: the root that it reads, a private folder for copies, and the programs that it runs. */
export class Workspace {
  readonly root: Root;
  readonly #options: WorkspaceOptions;
  readonly #results = new Map<string, Promise<unknown>>();
  readonly #closing = new AbortController();
  readonly #inTurn = pLimit(availableParallelism());
  #folder: PrivateFolder | undefined;

  constructor(options: WorkspaceOptions) {
    this.#options = options;
    try {
      this.root = new Root(realpathSync(options.root));
    } catch (error) {
      throw badInput(
        `the root ${shown(options.root)} cannot be read: ${(error as NodeJS.ErrnoException).code}`,
      );
    }
    setMaxListeners(0, this.#closing.signal);
  }

  get restricted(): WorkspaceOptions["restricted"] {
    return this.#options.restricted;
  }

  get dummy(): Dummy | undefined {
    return this.#options.dummy;
  }

  /** Does what the key names only once, however many documents and clusters need it. */
  once<Result>(key: readonly unknown[], produce: () => Promise<Result>): Promise<Result> {
    const text = JSON.stringify(key);
    const result = (this.#results.get(text) as Promise<Result> | undefined) ?? produce();
    this.#results.set(text, result);
    return result;
  }

  /** An empty folder that only this user can read. It lasts until `close`. */
  newFolder(): Promise<string> {
    this.#closing.signal.throwIfAborted();
    if (!this.#folder) {
      this.#folder = privateFolder("spokework-render-");
      // It may hold decrypted files.
      process.once("exit", this.close);
    }
    return mkdtemp(join(this.#folder.path, "d"));
  }

  async withFolder<Result>(use: (folder: string) => Promise<Result>): Promise<Result> {
    const folder = await this.newFolder();
    try {
      return await use(folder);
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }

  async run(name: ProgramName, args: readonly string[], options: RunOptions): Promise<Output> {
    const { findProgram = async () => name, deadlineMs = 120_000, restricted } = this.#options;
    const path = await this.once(["program", name], () => findProgram(name)).catch((error: unknown) => {
      throw badInput(messageOf(error));
    });
    const signals = [this.#closing.signal, this.#options.signal, options.signal];
    return this.#inTurn(runProgram, {
      name,
      ...(restricted
        ? { command: "/bin/sh", args: ["-c", withMemoryLimit, path, ...args] }
        : { command: path, args }),
      cwd: options.cwd,
      env: { ...this.#environment(options), TMPDIR: options.cwd, ...options.env },
      deadlineMs,
      signal: AbortSignal.any(signals.filter((signal) => signal !== undefined)),
    });
  }

  /** Ends the programs that still run, and removes every private copy. */
  readonly close = (): void => {
    this.#closing.abort(new SpokeworkError("Cancelled", "rendering was cancelled"));
    process.off("exit", this.close);
    this.#folder?.remove();
  };

  #environment({ credentials, cwd }: RunOptions): NodeJS.ProcessEnv {
    const { env = process.env, restricted } = this.#options;
    const isPassed = (name: string): boolean =>
      credentials
        ? !/^(SPOKEWORK_|KUBE|HELM_KUBE)/.test(name)
        : /^(PATH|HOME|SSL_CERT_\w+|\w+_PROXY)$/i.test(name);
    const passed = Object.fromEntries(Object.entries(env).filter(([name]) => isPassed(name)));
    // HOME is otherwise kept because a version manager's shim finds the real program through it.
    return restricted && !credentials ? { ...passed, HOME: cwd } : passed;
  }
}
