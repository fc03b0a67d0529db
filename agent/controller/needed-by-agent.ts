import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../shared/base/errors.js";
import { decodeJson, type JsonObject, listAt, textAt, valueAt } from "../../shared/base/json.js";
import { type Address, collectionPath } from "../kube/address.js";
import { unavailable } from "../kube/api-error.js";
import type { KubeClient } from "../kube/client.js";
import { oneOf } from "../kube/kinds.js";
import { type KubeResponse, statusMessage, succeeded } from "../kube/response.js";
import { listAll } from "../kube/watch.js";
import { isHookRun } from "../model/hook-runs.js";
import type { Item } from "../model/item.js";
import {
  type AgentFacts,
  type AgentIdentity,
  mayBeNeeded,
  neededByAgent,
  successorAmong,
} from "../plan/prune/agent-objects.js";

/** The flags that say where the agent runs, and as whom. */
interface AgentSetup {
  namespace: string;
  namespaces?: string[];
  kubeconfig?: string;
  serviceAccountDir: string;
}

/** Sets `neededByAgent` and `agentSuccessor` on the items that could be deleted. Answers are cached by `scope`. */
export type AgentGuard = (items: readonly Item[], scope: object) => Promise<void>;

const namesAnAccount = oneOf("/ServiceAccount", "/Namespace");
const everybody = ["system:authenticated", "system:serviceaccounts"];

/** A 403 or 404 is no failure here: the agent cannot delete what it may not even list. */
function throwIfFailed(response: KubeResponse): void {
  if (!succeeded(response) && response.code !== 403 && response.code !== 404)
    throw new Error(statusMessage(response));
}

function identityOf(user: string, groups: string[], { namespace }: AgentSetup): AgentIdentity {
  const home = /^system:serviceaccount:([^:]+):/.exec(user)?.[1];
  return {
    namespaces: [...new Set([namespace, home ?? namespace])],
    subjects: [user, ...groups, ...(home ? [`system:serviceaccounts:${home}`] : [])].filter(
      (subject) => !everybody.includes(subject),
    ),
  };
}

/** In a pod, the token says who the agent is, and no webhook can get in the way of that. */
async function identityFromToken(options: AgentSetup): Promise<AgentIdentity | undefined> {
  const token = options.kubeconfig ? "" : await readFile(join(options.serviceAccountDir, "token"), "utf8");
  const [, claims] = token.split(".");
  const user = claims ? textAt(decodeJson(Buffer.from(claims, "base64url")), "sub") : "";
  return user.startsWith("system:serviceaccount:") ? identityOf(user, [], options) : undefined;
}

/** Kubernetes before 1.28 lacks this API, and then the agent's workloads are the only evidence. */
async function reviewIdentity(client: KubeClient, options: AgentSetup): Promise<AgentIdentity> {
  const response = await client.send({
    method: "POST",
    path: "/apis/authentication.k8s.io/v1/selfsubjectreviews",
    // Nothing is stored either way, and this keeps it from reading as a write in the audit log.
    query: { dryRun: "All" },
    body: { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" },
  });
  throwIfFailed(response);
  const user = valueAt(response.body, "status", "userInfo");
  return identityOf(textAt(user, "username"), listAt(user, "groups").map(String), options);
}

async function listFacts(
  client: KubeClient,
  options: AgentSetup,
  identity: AgentIdentity,
): Promise<AgentFacts> {
  const list = async (group: string, resources: string[], namespaces: string[]): Promise<JsonObject[]> => {
    const objects: JsonObject[] = [];
    const paths = resources.flatMap((resource) =>
      namespaces.map((namespace) => collectionPath({ group, version: "v1", resource, namespace })),
    );
    for (const path of paths)
      throwIfFailed(await listAll(client.send, { path }, (object) => objects.push(object)));
    return objects;
  };
  const rbac = "rbac.authorization.k8s.io";
  const [workloads, ...bindings] = await Promise.all([
    list("apps", ["daemonsets", "deployments", "statefulsets"], identity.namespaces),
    list(rbac, ["clusterrolebindings"], [""]),
    list(rbac, ["rolebindings"], [...identity.namespaces, ...(options.namespaces ?? [])]),
  ]);
  return { ...identity, workloads, bindings: bindings.flat() };
}

/** Asks the cluster only when something is to be deleted that, by its kind or its namespace, may be the agent's. */
export function createAgentGuard(client: KubeClient, options: AgentSetup): AgentGuard {
  const fromToken = identityFromToken(options).catch(() => undefined);
  let identity: AgentIdentity | undefined;
  const isCandidate = (address: Address): boolean =>
    mayBeNeeded(address, identity ?? identityOf("", [], options)) || (!identity && namesAnAccount(address));
  const known = new WeakMap<object, Map<string, boolean>>();
  return async (items, scope) => {
    const deletable = items.filter(
      ({ live, desired, failedWrite }) =>
        live && (!desired || isHookRun(desired) || failedWrite?.error?.cause.case === "immutableField"),
    );
    if (deletable.length === 0) return;
    identity ??= await fromToken;
    const answers = known.get(scope) ?? new Map<string, boolean>();
    known.set(scope, answers);
    const undecided = deletable.filter(({ key, address }) => !answers.has(key) && isCandidate(address));
    try {
      if (undecided.length > 0) {
        identity ??= await reviewIdentity(client, options);
        const needed = neededByAgent(undecided, await listFacts(client, options, identity));
        for (const { key } of undecided) answers.set(key, needed.has(key));
      }
    } catch (error) {
      const failure = unavailable(`cannot tell whether the agent needs it: ${messageOf(error)}`);
      for (const item of undecided) item.neededByAgent = failure;
    }
    const needed = deletable.filter(({ key }) => answers.get(key));
    const successor = identity && needed.length > 0 ? successorAmong(items, identity) : undefined;
    for (const item of needed) Object.assign(item, { neededByAgent: true, agentSuccessor: successor });
  };
}
