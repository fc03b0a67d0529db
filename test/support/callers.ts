import {
  type AgentCredentials,
  type CredentialOptions,
  type IdentityStore,
  obtainCredentials,
} from "../../agent/link/credentials.js";
import { AdminService } from "../../proto/gen/spokework/v1/admin_pb.js";
import { IdentityService, JoinService } from "../../proto/gen/spokework/v1/identity_pb.js";
import type { Endpoint } from "../../shared/grpc/connect.js";
import { generateKey, prove, publicKeyOf } from "../../shared/identity/key-pair.js";
import { parseToken } from "../../shared/identity/token.js";
import { createLogger } from "../../shared/process/log.js";
import { parseSelector } from "../../shared/work/selector.js";
import type { HubReplicas } from "./hub-replicas.js";

export interface Operator extends Endpoint {
  id: string;
}

export async function newOperator(
  hub: Pick<HubReplicas, "stub" | "endpoint">,
  name: string,
  role: string,
  { selector, team, ttl }: { selector?: string; team?: string; ttl?: string } = {},
): Promise<Operator> {
  const key = generateKey();
  const clusters = selector ? parseSelector(selector) : undefined;
  const { certificate, credential } = await hub
    .stub(IdentityService)
    .createCredential({ name, role, clusters, team, ttl, publicKey: publicKeyOf(key) });
  return { ...hub.endpoint, cert: certificate, key, id: credential!.claims!.id };
}

export async function newToken(hub: HubReplicas, cluster: string, ttl?: string): Promise<string> {
  return (await hub.stub(IdentityService).createToken({ cluster, ttl })).token;
}

export function identityInMemory(bytes?: Uint8Array): IdentityStore {
  return {
    load: async () => bytes,
    async save(next) {
      bytes = next;
    },
  };
}

/** The agent's own code for joining and renewing. The caller stops it. */
export function agentCredentials(options: Partial<CredentialOptions>): Promise<AgentCredentials> {
  const log = createLogger("agent", "silent");
  return obtainCredentials({
    store: identityInMemory(),
    log,
    signal: new AbortController().signal,
    ...options,
  });
}

/** The certificate of an agent that joins now, and never renews. */
export async function newAgent(hub: HubReplicas, cluster: string): Promise<Endpoint> {
  const credentials = await agentCredentials({ token: await newToken(hub, cluster) });
  credentials.stop();
  return credentials.endpoint();
}

/** "OK", or the error's code. A stream counts as OK once it sends a message or ends. */
export async function outcomeOf(call: Promise<unknown> | AsyncIterable<unknown>): Promise<string> {
  try {
    if (call instanceof Promise) await call;
    else for await (const _message of call) break;
    return "OK";
  } catch (error) {
    return (error as { code: string }).code;
  }
}

/** An operator's call tells a known agent, which lacks the role, from a stranger. */
export async function isAccepted(hub: HubReplicas, agent: Endpoint): Promise<boolean> {
  return (await outcomeOf(hub.stub(AdminService, { ...agent }).checkHub({}))) === "PermissionDenied";
}

export function redeem(
  hub: HubReplicas,
  token: string,
  endpoint: Endpoint = { address: hub.endpoint.address, ca: hub.endpoint.ca },
  key: string = generateKey(),
): Promise<string> {
  const { cluster, secret } = parseToken(token);
  const request = { cluster, secret, publicKey: publicKeyOf(key), proof: prove(key, secret) };
  return outcomeOf(hub.stub(JoinService, endpoint).join(request));
}
