import { timestampMs } from "@bufbuild/protobuf/wkt";
import { age } from "../../client/words/age.js";
import type { CheckHubResponse } from "../../proto/gen/spokework/v1/admin_pb.js";
import type { Cluster } from "../../proto/gen/spokework/v1/cluster_pb.js";
import { formatMebibytes, isNearlyFull } from "../../shared/nats/nearly-full.js";
import { formatSelector } from "../../shared/work/selector.js";
import { cloneText } from "../views/cluster.js";

export interface CheckResult {
  link: string;
  state: "ok" | "warning" | "broken";
  text: string;
}

export const ok = (link: string, text: string): CheckResult => ({ link, state: "ok", text });
export const warning = (link: string, text: string): CheckResult => ({ link, state: "warning", text });
export const broken = (link: string, text: string): CheckResult => ({ link, state: "broken", text });

const dayMs = 86_400_000;

function storeFinding(hub: CheckHubResponse): CheckResult {
  const link = "hub -> store";
  if (hub.storeError) return broken(link, hub.storeError);
  const {
    storeUsedBytes: usedBytes,
    storeCapacityBytes: capacityBytes,
    storeContentLimitBytes: contentLimitBytes,
  } = hub;
  if (!capacityBytes) return ok(link, "JetStream answers");
  const used = `${formatMebibytes(usedBytes)} of ${formatMebibytes(capacityBytes)} used`;
  const remedy = "give NATS more room, or delete works, whose objects go too unless you pass --orphan";
  if (usedBytes >= contentLimitBytes)
    return broken(link, `full, ${used}, so new content is refused: ${remedy}`);
  if (!isNearlyFull({ usedBytes, capacityBytes, contentLimitBytes })) return ok(link, used);
  return warning(
    link,
    `nearly full, ${used}; new content is refused at ${formatMebibytes(contentLimitBytes)}: ${remedy}`,
  );
}

export function hubFindings(
  hub: CheckHubResponse,
  address: string,
  expiresAt: number,
  now: number,
): CheckResult[] {
  const hubNow = hub.now ? timestampMs(hub.now) : now;
  const days = Math.floor((expiresAt - hubNow) / dayMs);
  const { name, role, clusters, team, login } = hub.caller ?? {};
  const left = login ? `${Math.floor((expiresAt - hubNow) / 60_000)} minutes` : `${days} days`;
  const limits = `${team ? ` in team ${team}` : ""}${clusters ? ` on ${formatSelector(clusters)}` : ""}`;
  const who = `${name}, role ${role}${limits}, expires in ${left}`;
  const skew = Math.round(Math.abs(hubNow - now) / 1000);
  const findings = [
    ok("client -> hub", `${address}, version ${hub.version}`),
    (days < 30 && !login ? warning : ok)("credential", who),
  ];
  if (skew > 60) findings.push(warning("clock", `this machine and the hub differ by ${skew} s`));
  if (hub.natsError) return [...findings, broken("hub -> NATS", hub.natsError)];
  return [...findings, ok("hub -> NATS", "connected"), storeFinding(hub)];
}

/** `ca` is the one that the client's config trusts. A hub of 0.1.0 names none. */
export function keyFindings(hub: CheckHubResponse, ca: string): CheckResult[] {
  const unfinished =
    "a rotation is under way, so the previous keys still work: see `spokework rotation status`";
  const earlier =
    "this config is from before the hub's CA was rotated: run `spokework credential renew`, or sign in again";
  return [
    ...(hub.rotating ? [warning("hub's keys", unfinished)] : []),
    ...(hub.ca && hub.ca.trim() !== ca.trim() ? [warning("trusted CA", earlier)] : []),
  ];
}

/**
 * Checks one agent's links. For a disconnected agent, what it last reported about its other links is stale
 * and is not shown.
 */
function linkFindings({ name, status, pause }: Cluster, now: number): CheckResult[] {
  const link = (to: string): string => `${name}: agent -> ${to}`;
  if (!status?.lastSeen) {
    return [
      broken(link("hub"), `no agent has connected: see its log, or run \`spokework token create ${name}\``),
    ];
  }
  if (!status.connected) {
    const seen = `last seen ${age(status.lastSeen, now)} ago`;
    return [
      broken(link("hub"), `${seen}: see the log of the agent, ${status.facts?.leader || "its leader"}`),
    ];
  }
  const { leader, agentVersion, natsError, kubernetesError, kubernetesVersion, stateError } =
    status.facts ?? {};
  return [
    ok(link("hub"), `${leader}, version ${agentVersion}`),
    natsError ? broken(link("NATS"), natsError) : ok(link("NATS"), "connected"),
    kubernetesError
      ? broken(link("Kubernetes"), kubernetesError)
      : ok(link("Kubernetes"), kubernetesVersion ?? ""),
    ...(stateError ? [broken(link("its state"), stateError)] : []),
    ...(pause || status.paused
      ? [
          warning(
            name,
            `paused: \`spokework resume cluster ${name}\` ends that, and lets waiting changes and deletes through`,
          ),
        ]
      : []),
  ];
}

export function clusterFindings(cluster: Cluster, now: number): CheckResult[] {
  const { name, status } = cluster;
  const links = linkFindings(cluster, now);
  if (!status?.clone) return links;
  const remedy = `see \`spokework describe cluster ${name}\``;
  return [...links, broken(`${name}: identity`, `${cloneText(status.clone)}: ${remedy}`)];
}
