import type { Command } from "commander";
import type { Client } from "../../client/index.js";
import type { Flags } from "../flags/verb-flags.js";

export interface Call<Name = string> {
  client: Client;
  name: Name;
  flags: Flags;
  command: Command;
}

type Named = (call: Call) => Promise<void>;

/** What a noun can do. `get` alone may come without a name. */
export interface Verbs {
  get(call: Call<string | undefined>): Promise<void>;
  describe?: Named;
  delete?: Named;
  wait?: Named;
  sync?: Named;
  pause?: Named;
  resume?: Named;
  history?: Named;
  rollback?: Named;
  approve?: Named;
  /** For shell completion. */
  names?(client: Client, scope: { cluster?: string; signal: AbortSignal }): Promise<string[]>;
}

export type Verb = Exclude<keyof Verbs, "names">;

export interface Noun {
  /** In lower case, the usual one first. */
  names: readonly [string, ...string[]];
  /** Each verb that it has, with the flags that mean something to it; any other flag is refused. */
  flags: { [V in Verb]?: readonly (keyof Flags)[] };
  /** Imports the code, which `--help` must not pay for. */
  load(): Promise<Verbs>;
}
