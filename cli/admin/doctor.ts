import { X509Certificate } from "node:crypto";
import type { Command } from "commander";
import { configPath, loadConfig } from "../../client/calls/config.js";
import { pages } from "../../client/calls/pages.js";
import { AdminService } from "../../proto/gen/spokework/v1/admin_pb.js";
import { type Cluster, ClusterService } from "../../proto/gen/spokework/v1/cluster_pb.js";
import { badInput, hasCode, messageOf, SpokeworkError } from "../../shared/base/errors.js";
import { type Connection, connect, type Endpoint } from "../../shared/grpc/connect.js";
import { print } from "../output/print.js";
import { withProgress } from "../output/progress.js";
import { formatTable } from "../output/table.js";
import {
  broken,
  type CheckResult,
  clusterFindings,
  hubFindings,
  keyFindings,
  ok,
  warning,
} from "./doctor-checks.js";

const tones = { ok: "green", warning: "yellow", broken: "red" } as const;

/** With more clusters than this, the healthy ones share a line. */
const listedClusters = 5;

async function clustersOf(connection: Connection, name: string | undefined): Promise<Cluster[]> {
  const stub = connection.stub(ClusterService);
  if (name !== undefined) {
    const { cluster } = await stub.getCluster({ name }).catch((error: unknown) => {
      throw hasCode(error, "NotFound") ? badInput(error.message) : error;
    });
    return cluster ? [cluster] : [];
  }
  const clusters: Cluster[] = [];
  for await (const page of pages((pageToken) => stub.listClusters({ pageToken })))
    clusters.push(...page.clusters);
  return clusters;
}

async function examine(endpoint: Endpoint, connection: Connection, cluster?: string): Promise<CheckResult[]> {
  const expiresAt = Date.parse(new X509Certificate(endpoint.cert ?? "").validTo);
  const findings = await connection
    .stub(AdminService)
    .checkHub({}, { timeoutMs: 20_000 })
    .then(
      (hub) => [
        ...hubFindings(hub, endpoint.address, expiresAt, Date.now()),
        ...keyFindings(hub, endpoint.ca),
      ],
      (error: unknown) =>
        hasCode(error, "Unauthenticated", "PermissionDenied")
          ? [ok("client -> hub", endpoint.address), broken("credential", error.message)]
          : [broken("client -> hub", messageOf(error))],
    );
  if (findings.some(({ state }) => state === "broken")) return findings;

  const all = (await clustersOf(connection, cluster)).map((each) => clusterFindings(each, Date.now()));
  if (all.length === 0)
    return [...findings, warning("clusters", "none yet: `spokework token create NAME` adds one")];
  if (all.length <= listedClusters) return [...findings, ...all.flat()];
  const healthy = all.filter((each) => each.every(({ state }) => state !== "broken")).length;
  const others = all.flat().filter(({ state }) => state !== "ok");
  return [...findings, ok("clusters", `${healthy} of ${all.length} have every link`), ...others];
}

export async function doctor({ cluster }: { cluster?: string }, command: Command): Promise<void> {
  const path = configPath(command.optsWithGlobals().config);
  const endpoint = await loadConfig(path);
  const connection = connect(endpoint);
  const findings = await withProgress(`Asking ${endpoint.address}`, () =>
    examine(endpoint, connection, cluster).finally(connection.close),
  );
  const rows = [ok("config", path), ...findings].map(({ link, state, text }) => [
    link,
    { text: state, tone: tones[state] },
    text,
  ]);
  print(formatTable(["LINK", "STATE", "DETAIL"], rows));
  const [first, ...more] = findings.filter(({ state }) => state === "broken");
  if (first) {
    throw new SpokeworkError(
      "Unavailable",
      `broken: ${first.link}${more.length ? `, and ${more.length} more` : ""}`,
    );
  }
}
