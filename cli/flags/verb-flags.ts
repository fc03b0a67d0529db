import type { OutputFormat } from "../output/listing.js";

/** The flags of all verbs, as commander parsed them. A verb gets only its own. */
export interface Flags {
  cluster?: string;
  allClusters?: boolean;
  output?: OutputFormat;
  selector?: string;
  watch?: boolean;
  showSecrets?: boolean;
  clusterSelector?: string;
  workset?: string;
  team?: string;
  condition?: string[];
  error?: string[];
  resource?: string;
  manager?: string;
  type?: string[];
  since?: string;
  image?: string;
  wait?: boolean;
  /** Milliseconds; 0 means no limit. */
  timeout?: number;
  for?: string;
  failFast?: boolean;
  reason?: string;
  orphan?: boolean;
  ignoreNotFound?: boolean;
  /** The path of a private key. */
  sign?: string;
  forceConflicts?: boolean;
  rerun?: boolean;
  skipHooks?: boolean;
  generation?: number;
  toGeneration?: number;
  allowRemoval?: boolean;
  revision?: string;
}
