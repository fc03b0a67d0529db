import { create } from "@bufbuild/protobuf";
import type { WorkHead } from "../../proto/gen/spokework/v1/head_pb.js";
import { type Operation, OperationSchema } from "../../proto/gen/spokework/v1/report_pb.js";
import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { hooksOf, neverRuns, type Phase } from "../../shared/work/hooks.js";
import { shortDigest } from "../kube/digest.js";
import { contentDigestOf } from "./hook-runs.js";

/** How far an operation has got. `done` only says that nothing can fail it any more. */
export type Stage = "new" | "pre-apply" | "apply" | "pre-delete" | "delete" | "post-delete" | "done";

export interface Operations {
  operation?: Operation;
  deletion?: Operation;
}

/** What the agent holds of a work when a spec write arrives. */
export interface Held extends Operations {
  head: WorkHead;
  newest?: WorkSpec;
  enforced?: WorkSpec;
  /** The operation that the hub remembers, where the agent's state is an older copy. */
  recalled?: Operation;
  /** The inventory names objects on the cluster. */
  hasObjects: boolean;
  /** The agent held this work before, and has lost its state. */
  stateLost: boolean;
}

export function isAt(operation: Operation | undefined, ...stages: (Stage | Phase)[]): boolean {
  return stages.some((stage) => operation?.stage === stage);
}

/** Whether the operation's generation must not be enforced yet. */
export function holdsBack(operation: Operation | undefined): boolean {
  return operation?.awaitsDependencies === true || isAt(operation, "new", "pre-apply");
}

function runsHooks(spec: WorkSpec | undefined): boolean {
  return hooksOf(spec).some(({ hook }) => !neverRuns(hook));
}

function isInstalled({ operation, deletion, enforced, hasObjects }: Held): boolean {
  // The objects are partly gone, and so may be what the install hooks made.
  if (isAt(deletion, "delete", "post-delete", "done")) return false;
  return operation?.installed ?? (enforced !== undefined || hasObjects);
}

function begin(held: Held, { uid, specStamp }: WorkHead, type: string): Operation {
  const id = shortDigest(`${uid} ${specStamp?.epoch} ${specStamp?.revision}`).slice(0, 8);
  const installed = isInstalled(held);
  return create(OperationSchema, { id, type, stage: "new", installed, uncertain: held.stateLost });
}

/** That a generation is enforced proves its pre-apply hooks to have succeeded, but none of these. */
function hasLaterHooks(spec: WorkSpec | undefined): boolean {
  const events = hooksOf(spec).flatMap(({ hook }) => hook.events);
  return events.some(({ phase }) => phase === "apply" || phase === "post-apply");
}

/** Whether the cluster already has these manifests and what their hooks did, and no hook has run for others since. */
function changesNothing({ operation, newest, enforced }: Held, content: string): boolean {
  const undisturbed = isAt(operation, "new") && !hasLaterHooks(enforced);
  const current = !operation ? newest : undisturbed ? enforced : undefined;
  return current !== undefined && contentDigestOf(current) === content;
}

function operationFor(held: Held, head: WorkHead, spec: WorkSpec): Operation | undefined {
  const { operation, recalled, deletion } = held;
  const mayWait = spec.dependsOn.length > 0 && !head.rollback && !head.replacesFailure;
  // A deletion that has begun has undone what the hooks did.
  const intact = !deletion || isAt(deletion, "new");
  if (intact && head.digest === held.head.digest)
    return operation && { ...operation, awaitsDependencies: operation.awaitsDependencies && mayWait };

  const hasHooks = runsHooks(spec);
  if (!hasHooks && !mayWait) return undefined;
  const content = contentDigestOf(spec);
  const continued = intact && [recalled, operation].find((each) => each?.content === content);
  // Until it is installed, a new option such as `adopt` can still make it an upgrade.
  if (continued)
    return {
      ...continued,
      stage: continued.installed ? continued.stage : "new",
      awaitsDependencies: mayWait,
    };

  const type = !isInstalled(held) ? "install" : head.rollback ? "rollback" : "upgrade";
  const skipsHooks = hasHooks && intact && changesNothing(held, content);
  return { ...begin(held, head, type), content, skipsHooks, awaitsDependencies: mayWait };
}

/** The operation on a rebuilt cluster. Its id is new, so that no record from the old cluster counts for it. */
export function reinstallOperation(head: WorkHead, spec: WorkSpec, cluster: string): Operation | undefined {
  const nothing: Held = { head: { ...head, digest: "" }, hasObjects: false, stateLost: false };
  const operation = operationFor(nothing, head, spec);
  return operation && { ...operation, id: shortDigest(`${operation.id} ${cluster}`).slice(0, 8) };
}

function deletionFor(held: Held, head: WorkHead, spec: WorkSpec | undefined): Operation | undefined {
  // A deletion that an older agent began goes on without hooks.
  if (held.deletion || held.head.tombstone) return held.deletion;
  return runsHooks(spec) ? begin(held, head, "delete") : undefined;
}

/** The operations after a spec write. A work without hooks and dependencies has none. */
export function nextOperations(held: Held, head: WorkHead, spec: WorkSpec | undefined): Operations {
  if (head.tombstone)
    return { operation: held.operation, deletion: deletionFor(held, head, spec ?? held.newest) };
  return { operation: spec && operationFor(held, head, spec) };
}
