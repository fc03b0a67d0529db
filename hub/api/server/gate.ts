import type { DescMethod, Message } from "@bufbuild/protobuf";
import { AdminService } from "../../../proto/gen/spokework/v1/admin_pb.js";
import { AgentService } from "../../../proto/gen/spokework/v1/agent_pb.js";
import { hasCode, messageOf, SpokeworkError } from "../../../shared/base/errors.js";
import { quote } from "../../../shared/base/suggest.js";
import type { Gate, ServerCall } from "../../../shared/grpc/serve.js";
import type { Logger } from "../../../shared/process/log.js";
import { validateMessage } from "../../../shared/validation/proto-options.js";
import { formatSelector, matchesSelector } from "../../../shared/work/selector.js";
import type { ApplySets } from "../../applysets/apply-sets.js";
import { recordKey } from "../../identity/credential-record.js";
import { earlierAuthority } from "../../identity/earlier-certificates.js";
import type { Identity } from "../../identity/identity.js";
import type { HubKeys } from "../../identity/keys.js";
import type { HubState } from "../../index/hub-state.js";
import { type CallContext, type Caller, teamOfCaller } from "../../model/call-context.js";
import { Refusal } from "../../model/refusal.js";
import { mayBeOn } from "../../teams/record.js";
import { accessRule, type Scope } from "./access-rules.js";
import { anonymous, callerOf, expiredCertificate, requireRole } from "./caller.js";
import { decodeUntrusted } from "./decode.js";
import type { Metrics } from "./metrics.js";
import { admitMember, requireTeamRule } from "./team-scope.js";

export interface GateDeps {
  identity: Identity;
  keys: HubKeys;
  metrics: Metrics;
  log: Logger;
  state: HubState;
  applySets: ApplySets;
}

export interface HubGate extends Gate<CallContext> {
  /** Why a certificate that TLS accepted is refused for good: it is revoked or expired. */
  finalFaultOf(caller: Caller): Refusal | undefined;
  count(method: string, error: unknown): void;
  /** Ends every stream, now and from now on. */
  drain(): void;
}

interface OpenStream {
  caller: Caller;
  ended: AbortController;
  /** The key of the caller's record in the table of credentials. */
  credential: string;
}

const draining = new SpokeworkError("Unavailable", "this hub replica is shutting down");
const teamChanged = new SpokeworkError("OutOfRange", "the caller's team has changed: list again");
const intervalMs = 1000;

const isFinal = (fault: Refusal | undefined): boolean =>
  fault !== undefined && fault.reason !== "unconfirmed";

function checkScope(scope: Scope, method: DescMethod, request: object, context: CallContext): void {
  const { claims, name } = context.caller;
  if (!claims?.clusters || scope === "filtered") return;
  const limit = `${name} is limited to the clusters ${formatSelector(claims.clusters)}`;
  if (scope === "all")
    throw new Refusal("scope", `${method.name} needs access to all clusters, and ${limit}`);
  const cluster = (request as Record<string, string>)[scope] ?? "";
  // One answer for unknown and forbidden, so that the names of other clusters cannot be probed.
  if (!context.mayAccess(cluster))
    throw new Refusal("scope", `${limit}, and ${quote(cluster)} is not one of them`);
}

/** Authenticates, authorises, validates and counts every call. */
export function createGate({ identity, keys, metrics, log, state, applySets }: GateDeps): HubGate {
  const streams = new Map<ServerCall, OpenStream>();
  const streamsByCredential = new Map<string, Set<OpenStream>>();
  const timers = new WeakMap<ServerCall, () => void>();
  let drained = false;

  function faultOf({ claims, expiresAt }: Caller): Refusal | undefined {
    // An agent that is refused renews at once, and so moves to the new CA.
    if (claims?.role === "agent" && claims.rotation < keys.rotation) return earlierAuthority;
    return (claims && identity.faultOf(claims)) ?? (expiresAt < Date.now() ? expiredCertificate : undefined);
  }

  function endIfRefused({ caller, ended }: OpenStream): void {
    const fault = faultOf(caller);
    if (fault) ended.abort(fault);
  }

  // A revocation acts at once; the timer is for certificates that expire.
  const stopListening = identity.credentials.onChange((key) => {
    for (const stream of streamsByCredential.get(key) ?? []) endIfRefused(stream);
  });
  const sweeper = setInterval(() => {
    const now = Date.now();
    for (const stream of streams.values()) if (stream.caller.expiresAt < now) endIfRefused(stream);
  }, intervalMs).unref();
  // Its members' watches may now show too much, or too little.
  const stopWatchingTeams = state.teams.onChange((team) => {
    for (const { caller, ended } of streams.values())
      if (teamOfCaller(caller) === team) ended.abort(teamChanged);
  });

  function mayAccess({ kind, claims, cluster: own }: Caller, cluster: string): boolean {
    if (kind !== "operator") return kind === "agent" && cluster === own;
    if (!mayBeOn(state, claims?.team ?? "", cluster)) return false;
    if (!claims?.clusters) return true;
    const labels = state.clusters.get(cluster)?.policy?.labels;
    return labels !== undefined && matchesSelector(claims.clusters, labels);
  }

  function count(method: string, error: unknown): void {
    const code = error === undefined ? "OK" : error instanceof SpokeworkError ? error.code : "Internal";
    metrics.requests.inc({ method, code });
    if (error instanceof Refusal) metrics.refusals.inc({ reason: error.reason });
    if (code === "Internal") log.error({ method, error: messageOf(error) }, "a call failed");
  }

  async function checkedRequest(
    method: DescMethod,
    bytes: Uint8Array,
    context: CallContext,
  ): Promise<Message> {
    const { caller } = context;
    const { role, scope } = accessRule(method);
    const known = faultOf(caller);
    if (isFinal(known)) throw known;
    if (caller.claims && (known || method !== AdminService.method.checkHub))
      await identity.refresh(caller.claims);
    // Record an unconfirmed credential too, so that an admin finds it in the list.
    identity.noteUse(caller);
    const fault = faultOf(caller);
    if (fault) throw fault;
    if (role !== "anyone") requireRole(caller, role, method.name);
    const [request] = decodeUntrusted(method.input, [bytes]) as [Message];
    if ("showSecrets" in request && request.showSecrets)
      requireRole(caller, "editor", "showing Secret values");
    // An apply set reaches every cluster, and so does a write that is part of its run.
    checkScope("member" in request && request.member ? "all" : scope, method, request, context);
    const isMember = teamOfCaller(caller) !== "";
    if (isMember) requireTeamRule(method, caller);
    await validateMessage(method.input, request).catch((error: unknown) => {
      throw hasCode(error, "InvalidArgument") ? new Refusal("invalid_request", error.message) : error;
    });
    if (isMember) context.recheckTeam = await admitMember(applySets, method, request, caller);
    return request;
  }

  function addStream(call: ServerCall, stream: OpenStream): void {
    const { credential } = stream;
    streams.set(call, stream);
    streamsByCredential.set(credential, (streamsByCredential.get(credential) ?? new Set()).add(stream));
    // A revocation may have come while the request was being checked.
    endIfRefused(stream);
  }

  /** False for a call that is no stream. */
  function removeStream(call: ServerCall): boolean {
    const stream = streams.get(call);
    if (!stream) return false;
    const others = streamsByCredential.get(stream.credential);
    if (others?.delete(stream) && others.size === 0) streamsByCredential.delete(stream.credential);
    return streams.delete(call);
  }

  async function admit(
    method: DescMethod,
    call: ServerCall,
    ended: AbortController,
  ): Promise<[Message, CallContext]> {
    const rule = accessRule(method);
    if (method.methodKind === "unary")
      timers.set(call, metrics.requestSeconds.startTimer({ method: method.name }));
    const caller = rule.role === "anyone" ? anonymous : callerOf(call.getAuthContext().sslPeerCertificate);
    const context: CallContext = {
      caller,
      peer: call.getPeer(),
      signal: ended.signal,
      mayAccess: (cluster) => mayAccess(caller, cluster),
    };
    const request = await checkedRequest(method, call.request ?? new Uint8Array(), context).catch(
      (error: unknown) => {
        if (hasCode(error, "PermissionDenied")) {
          log.warn({ caller: caller.name, credential: caller.claims?.id, peer: context.peer }, error.message);
        }
        throw error;
      },
    );
    if (method.methodKind !== "unary") {
      if (drained) throw draining;
      addStream(call, { caller, ended, credential: caller.claims ? recordKey(caller.claims) : "" });
      metrics.openStreams.inc({ method: method.name });
    }
    return [request, context];
  }

  return {
    admit,
    finalFaultOf(caller) {
      const fault = faultOf(caller);
      return isFinal(fault) ? fault : undefined;
    },
    count,
    async beforeSend(call) {
      const { caller } = streams.get(call) ?? {};
      if (!caller?.claims) return;
      await identity.refresh(caller.claims);
      const fault = faultOf(caller);
      if (fault) throw fault;
    },
    finished(method, call, error) {
      // Earlier keys are refused only after an accepted heartbeat. A clone gets none, so it cannot lock the
      // original out.
      if (method === AgentService.method.heartbeat && !error)
        identity.noteSession(callerOf(call.getAuthContext().sslPeerCertificate));
      timers.get(call)?.();
      if (removeStream(call)) metrics.openStreams.dec({ method: method.name });
      count(method.name, error);
    },
    drain() {
      drained = true;
      clearInterval(sweeper);
      stopListening();
      stopWatchingTeams();
      for (const { ended } of streams.values()) ended.abort(draining);
    },
  };
}
