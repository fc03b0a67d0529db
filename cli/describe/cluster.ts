import { age } from "../../client/words/age.js";
import type { Cluster } from "../../proto/gen/spokework/v1/cluster_pb.js";
import type { Work } from "../../proto/gen/spokework/v1/work_pb.js";
import { labelsText } from "../output/cells.js";
import type { Commands } from "../output/command-lines.js";
import { timeAndAge } from "../output/time.js";
import { memberText } from "../views/applyset.js";
import { cloneText, clusterState, pauseState } from "../views/cluster.js";
import { workView } from "../views/work.js";
import {
  type Field,
  type Finding,
  formatFields,
  formatFindings,
  joinSections,
  type Remedy,
  section,
  tableSection,
} from "./finding.js";
import { pauseText, resumeCluster } from "./wait-advice.js";

export function clusterFindings(cluster: Cluster, commands: Commands): Finding[] {
  const { name, pause, status } = cluster;
  const findings: Finding[] = [];
  function add(reason: string, failed: boolean, fact: string, remedy: Remedy): void {
    findings.push({ subject: `cluster ${name}`, reason, failed, facts: [fact], remedies: [remedy] });
  }
  const doctor: Remedy = ["Find the broken link", commands.spokework("doctor")];
  if (!status?.connected && !status?.lastSeen) {
    add("NotJoined", false, "no agent has joined", [
      "Get the command that installs one",
      commands.spokework("token", "create", name),
    ]);
  } else if (!status.connected)
    add("OutOfTouch", true, `last heard from ${age(status.lastSeen)} ago`, doctor);
  if (status?.facts?.stateError) add("StateRefused", true, status.facts.stateError, doctor);
  if (status?.facts?.kubernetesError) add("NoKubernetes", true, status.facts.kubernetesError, doctor);
  if (status?.facts?.natsError) add("NoNATS", true, status.facts.natsError, doctor);
  if (status?.clone) {
    findings.push({
      subject: `cluster ${name}`,
      reason: "Cloned",
      failed: true,
      facts: [cloneText(status.clone)],
      remedies: [
        [
          "To keep the name where it is, uninstall the clone's agent and delete its namespace. No workload goes",
        ],
        [
          "To move the name, first shut both agents out",
          commands.spokework("credential", "revoke", "--cluster", name),
        ],
        [
          "Then run the line that this prints on the cluster that is to have it",
          commands.spokework("token", "create", name),
        ],
      ],
    });
  }
  if (pause || status?.paused) {
    const fact = pauseText(pause) ?? "the agent still holds a pause";
    add(pauseState(cluster), false, fact, resumeCluster(cluster, commands));
  }
  return findings;
}

export function clusterFields(cluster: Cluster): Field[] {
  const { facts, lastSeen } = cluster.status ?? {};
  return [
    ["Name", cluster.name],
    ["Status", clusterState(cluster)],
    ["Last seen", lastSeen && timeAndAge(lastSeen)],
    ["Apply set", memberText(cluster.memberOf, false)],
    ["Labels", labelsText(cluster.labels)],
    ["Values", labelsText({ ...cluster.spec?.values, ...cluster.spec?.jsonValues })],
    ["Kubernetes", facts?.kubernetesVersion],
    ["Agent", facts?.agentVersion && `${facts.agentVersion}, led by ${facts.leader}`],
  ];
}

export function describeCluster(cluster: Cluster, works: readonly Work[], commands: Commands): string {
  return joinSections(
    formatFields(clusterFields(cluster)),
    tableSection(
      "Sync windows",
      ["KIND", "SCHEDULE", "DURATION", "TIME ZONE", "MANUAL SYNC", "WORKS", "NAMESPACES"],
      (cluster.spec?.syncWindows ?? []).map((window) => [
        ...[
          window.kind,
          window.schedule,
          window.duration,
          window.timeZone || "UTC",
          String(window.manualSync),
        ],
        ...[window.works.join(",") || "-", window.namespaces.join(",") || "-"],
      ]),
    ),
    // Without the CLUSTER column.
    tableSection(
      "Works",
      workView.header(false).slice(1),
      works.flatMap((work) => workView.rows(work, false).map((row) => row.slice(1))),
    ),
    section("Diagnosis", formatFindings(clusterFindings(cluster, commands))),
  );
}
