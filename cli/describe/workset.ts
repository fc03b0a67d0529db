import type { WorkRef } from "../../client/index.js";
import type { WorkSet } from "../../proto/gen/spokework/v1/fleet_pb.js";
import type { MemberOf } from "../../proto/gen/spokework/v1/membership_pb.js";
import { labelsText } from "../output/cells.js";
import type { Commands } from "../output/command-lines.js";
import { memberText } from "../views/applyset.js";
import { rolloutLines } from "../views/rollout.js";
import { selectorText } from "../views/workset.js";
import { type Field, formatFields, joinSections, tableSection } from "./finding.js";
import { pauseText } from "./wait-advice.js";

type Step = [text: string, command: string];

/** A set's member cannot be applied directly, and a run does not touch one that is rolled back. */
function renderStep({ name, cluster }: WorkRef, member: MemberOf | undefined, commands: Commands): Step {
  if (member?.pinned === "RolledBack") {
    return [
      `Render for ${cluster}: revert its document to what was rolled back to, or fix it. To find that commit`,
      commands.spokework("history", "workset", name),
    ];
  }
  if (member && !member.pinned) {
    return [
      `Render for ${cluster}, with a run of its apply set. To see what stops one`,
      commands.spokework("describe", "applyset", member.applySet),
    ];
  }
  return [`Render for ${cluster}, from the same input`, commands.spokework("apply", "-f", "FILE")];
}

/**
 * The next step for one group of failures. NameTaken suggests --orphan, because a plain delete of the
 * existing work would remove its objects.
 */
function stepFor(reason: string, work: WorkRef, member: MemberOf | undefined, commands: Commands): Step {
  const { name, cluster } = work;
  if (reason === "NameTaken")
    return [`Free the name on ${cluster}, keeping the objects`, commands.onWork("delete", work, "--orphan")];
  if (reason === "RenderPending") return renderStep(work, member, commands);
  return [
    `See ${reason} on ${cluster}`,
    reason === "RenderFailed"
      ? commands.spokework("render", name, "--cluster", cluster)
      : commands.onWork("describe", work),
  ];
}

export function nextSteps(
  { name, generation, pause, status, memberOf }: WorkSet,
  commands: Commands,
): Step[] {
  const on = (verb: string): string => commands.spokework(verb, "workset", name);
  const steps = (status?.failures ?? [])
    .slice(0, 3)
    .map(({ reason, clusters: [cluster = ""] }) => stepFor(reason, { name, cluster }, memberOf, commands));
  if (pause) steps.push(["End the pause, which lets changes and deletes through", on("resume")]);
  if (status?.phase === "AwaitingPromotion") steps.push(["Go on to the next stage", on("promote")]);
  if (status?.phase === "Halted") steps.push(["Try again", on("resume")]);
  if (status?.phase === "Halted" && generation > 1)
    steps.push(["Go back, pruning what this generation added", on("rollback")]);
  return steps;
}

export function workSetFields(workSet: WorkSet): Field[] {
  return [
    ["Name", workSet.name],
    ["Team", workSet.team],
    ["Selector", selectorText(workSet)],
    ["From", workSet.spec?.rendered?.descriptions.join("; ")],
    ["Apply set", memberText(workSet.memberOf, workSet.pause !== undefined)],
    ["Labels", labelsText(workSet.labels)],
    ["Pause", pauseText(workSet.pause)],
  ];
}

export function describeWorkSet(workSet: WorkSet, commands: Commands): string {
  return joinSections(
    formatFields(workSetFields(workSet)),
    rolloutLines(workSet).join("\n"),
    tableSection("What you can do", ["TO", "RUN"], nextSteps(workSet, commands)),
  );
}
