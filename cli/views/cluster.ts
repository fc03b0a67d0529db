import { age } from "../../client/words/age.js";
import type { Clone, Cluster } from "../../proto/gen/spokework/v1/cluster_pb.js";
import { clusterDocument } from "../../source/document/write.js";
import { labelsText } from "../output/cells.js";
import type { View } from "../output/listing.js";
import type { Cell } from "../output/table.js";
import { isoTime } from "../output/time.js";

export function cloneText({ leader, peer, since }: Clone): string {
  const who = `its agent ${leader}${peer && ` at ${peer}`}`;
  return `a second live cluster has had this identity since ${isoTime(since)}; ${who} is refused, and gets no work and no pause`;
}

export function pauseState({ pause, status }: Cluster): string {
  if (pause) return status?.pauseAcknowledged && status.paused ? "Paused" : "PauseRequested";
  if (!status?.paused) return "";
  return status.pauseAcknowledged ? "Paused" : "ResumeRequested";
}

export function clusterState(cluster: Cluster): Cell {
  const { connected, lastSeen, facts, clone } = cluster.status ?? {};
  const link = connected ? "Connected" : lastSeen ? "OutOfTouch" : "NotJoined";
  const problems = connected
    ? [
        facts?.kubernetesError && "NoKubernetes",
        facts?.natsError && "NoNATS",
        facts?.stateError && "StateRefused",
      ]
    : [];
  const text = [link, ...problems, clone && "Cloned", pauseState(cluster)].filter(Boolean).join(",");
  return {
    text,
    tone:
      text === "Connected"
        ? "green"
        : link === "OutOfTouch" || clone || problems.some(Boolean)
          ? "red"
          : "yellow",
  };
}

export const clusterView: View<Cluster> = {
  header: (wide) => [
    ...["NAME", "STATUS", "WORKS", "KUBERNETES", "LAST SEEN", "AGE"],
    ...(wide ? ["AGENT", "LEADER"] : []),
    "LABELS",
  ],
  rows(cluster, wide) {
    const { works = 0, facts, lastSeen } = cluster.status ?? {};
    return [
      [
        ...[cluster.name, clusterState(cluster), String(works), facts?.kubernetesVersion || "-"],
        ...[age(lastSeen), age(cluster.createdAt)],
        ...(wide ? [facts?.agentVersion || "-", facts?.leader || "-"] : []),
        labelsText(cluster.labels),
      ],
    ];
  },
  document: clusterDocument,
  name: ({ name }) => `cluster/${name}`,
  title: ({ name }) => `cluster ${name}`,
};
