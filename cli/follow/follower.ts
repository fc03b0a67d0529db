import type { Client } from "../../client/index.js";
import type { Logger } from "../../shared/process/log.js";
import type { Mirror } from "../../source/git/mirror.js";
import type { FollowOptions } from "./options.js";

export interface Follower {
  client: Client;
  mirror: Mirror;
  options: FollowOptions;
  log: Logger;
  signal: AbortSignal;
  /** Set once the hub has shown a run of the set, so that a wiped hub is not taken for a first run. */
  ranBefore?: boolean;
}
