import type { Remote } from "../../source/git/remote.js";

/** The flags of `follow`, as they were parsed. */
export interface FollowOptions {
  repo: Remote;
  /** A full name, such as refs/heads/main, or a commit. */
  ref: string;
  path: string;
  applyset: string;
  /** Milliseconds. */
  interval: number;
  once?: boolean;
  takeOver?: boolean;
  allowedSigners?: string;
  /** MiB. */
  maxSize: number;
  gitUsername?: string;
  gitPasswordFile?: string;
  sshKey?: string;
  knownHosts?: string;
  allowRepository?: string[];
  registryConfig?: string;
  repositoryConfig?: string;
  sopsAgeKeyFile?: string;
  allowDecryptedOutsideSecrets?: boolean;
  sign?: string;
  webhookListen?: string;
  webhookSecretFile?: string;
  httpListen?: string;
  logLevel: string;
}
