import { findRoot, locate } from "./find-root.js";
import type { FromEntry } from "./from.js";
import { type Redacted, redactedSource } from "./redacted/source.js";
import { type FileSource, openSource, type TracedSource } from "./source.js";
import { checkoutOf } from "./workspace/root.js";
import { type Dummy, Workspace, type WorkspaceOptions } from "./workspace/workspace.js";

export interface OpenerOptions extends Omit<WorkspaceOptions, "root" | "dummy"> {
  /** For a previewer, who has neither a SOPS key nor Secret values. What is rendered is fit only for a preview. */
  redacted?: Redacted;
  /** By default, each source gets the root that `findRoot` gives. */
  root?: string;
  /** The paths on the command line. */
  named?: readonly string[];
}

/** The work that a `from` list belongs to. */
export interface SourceOwner {
  name: string;
  /** Its `defaultNamespace`. */
  namespace?: string;
  /** The folder that paths are relative to. The default is the current one. */
  base?: string;
  givenFiles?: ReadonlyMap<string, Buffer>;
}

/** Opens the sources of one command. Those under one root share what is read, pulled and decrypted. */
export class SourceOpener {
  readonly #options: OpenerOptions;
  readonly #workspaces = new Map<string, Workspace>();

  constructor(options: OpenerOptions) {
    // Files that nobody has reviewed must have no say in where the root is.
    const here = options.restricted && (checkoutOf(process.cwd()) ?? process.cwd());
    this.#options = { ...options, root: options.root ?? here };
  }

  locate(path: string): string {
    return locate(path, this.#options.root);
  }

  workspaceFor(base: string, from: readonly FromEntry[], dummy: Dummy = 1): Workspace {
    const { root: given, named = [base] } = this.#options;
    const root =
      given ??
      findRoot(
        base,
        from,
        named.map((path) => this.locate(path)),
      );
    const key = `${dummy} ${root}`;
    const workspace =
      this.#workspaces.get(key) ??
      new Workspace({ ...this.#options, root, dummy: this.#options.redacted && dummy });
    this.#workspaces.set(key, workspace);
    return workspace;
  }

  open(
    from: readonly FromEntry[],
    { name, namespace, base: folder = ".", givenFiles }: SourceOwner,
  ): Promise<FileSource> {
    const base = this.locate(folder);
    const owner = { base, workName: name, defaultNamespace: namespace || "default", givenFiles };
    const open = (dummy?: Dummy): Promise<TracedSource> =>
      openSource(from, { ...owner, workspace: this.workspaceFor(base, from, dummy) });
    const { redacted } = this.#options;
    return redacted ? redactedSource(open, owner, redacted) : open();
  }

  close(): void {
    for (const workspace of this.#workspaces.values()) workspace.close();
  }
}
