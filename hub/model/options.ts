import type { Issuer } from "../../proto/gen/spokework/v1/login_pb.js";

/** The flags of `spokework hub`, checked, with their defaults filled in. */
export interface HubOptions {
  /** host:port, like `httpListen` and `advertise`. */
  listen: string;
  httpListen?: string;
  /** Where agents reach the hub; absent means where it listens. */
  advertise?: string;
  /** The folder that `hub init` filled. */
  keys: string;
  natsUrl: string[];
  /** A PEM file; absent means the hub's own CA and the system's roots. */
  natsCa?: string;
  natsReplicas: number;
  /** Where agents reach NATS. */
  advertiseNats: string[];
  /** The image that `token create` names in its helm line. */
  agentImage?: string;
  /** Whose tokens `login` accepts, from the file of `--login-config`. */
  issuers?: Issuer[];
  logLevel: string;
  /** In milliseconds, like `certificateLifetime`. */
  outOfTouchAfter: number;
  certificateLifetime: number;
  /** How long failures are gathered into one event, in milliseconds. */
  eventDelay: number;
}
