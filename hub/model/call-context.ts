import type { DescService } from "@bufbuild/protobuf";
import type { Claims } from "../../proto/gen/spokework/v1/identity_pb.js";
import type { Handlers } from "../../shared/grpc/serve.js";
import { mayInherit } from "../../shared/work/team-limits.js";
import type { Role } from "./claims.js";

/** The caller, as its certificate identifies it. Nothing here comes from the request. */
export interface Caller {
  kind: "operator" | "agent" | "anonymous";
  /** The author of a change: an operator's name, or an agent's cluster. */
  name: string;
  role: Role | undefined;
  /** An agent's cluster; empty for others. */
  cluster: string;
  /** The SHA-256 of the certificate, in hex. It changes with each renewal. */
  fingerprint: string;
  /** The id of the certificate's public key. */
  keyId?: string;
  claims: Claims | undefined;
  /** When the certificate expires, in milliseconds since 1970. */
  expiresAt: number;
}

/** No answer to any other caller may depend on a Secret's value, or it could confirm a guess. */
export function maySeeSecrets({ role }: Caller): boolean {
  return role === "editor" || role === "admin";
}

/** The team that the caller is limited to; empty for none. */
export function teamOfCaller({ claims }: Caller): string {
  return claims?.team ?? "";
}

/** Whether the caller may learn of something that belongs to this team, or with "" to none. */
export function maySeeTeam(caller: Caller, team: string): boolean {
  return mayInherit(teamOfCaller(caller), team);
}

/** A WorkSet's status reveals clusters that a limited operator may not see. */
export function maySeeWorkSet(caller: Caller, team: string): boolean {
  return !caller.claims?.clusters && maySeeTeam(caller, team);
}

export interface CallContext {
  caller: Caller;
  /** The caller's address. */
  peer: string;
  /** Aborts when the call is over, and for a stream also on revocation, expiry and shutdown. */
  signal: AbortSignal;
  /** Checks the cluster's current labels. Every list and watch across clusters must filter with it. */
  mayAccess(cluster: string): boolean;
  /**
   * Only for a member of a team. Throws if something that the request names is no longer the team's to use. A write to
   * it must call this inside its compare-and-swap.
   */
  recheckTeam?: () => void;

  /** Begins the call's audit entry. Only ApplyWork and ApplyWorkSet must call it, once they know that they will write. */
  willWrite?: () => void;
}

export interface Service {
  descriptor: DescService;
  handlers: Handlers<DescService, CallContext>;
}

export function service<S extends DescService>(descriptor: S, handlers: Handlers<S, CallContext>): Service {
  return { descriptor, handlers: handlers as unknown as Service["handlers"] };
}
