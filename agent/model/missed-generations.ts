import { create } from "@bufbuild/protobuf";
import type { Transition } from "../../proto/gen/spokework/v1/agent_pb.js";
import type { InventoryEntry } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import { OrphaningSchema } from "../../proto/gen/spokework/v1/report_pb.js";
import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { ResourceMeta } from "../../proto/gen/spokework/v1/status_pb.js";
import { unpackBundle } from "../../shared/work/bundle.js";
import { objectKey } from "../kube/address.js";
import { kindNotServed } from "../kube/api-error.js";
import { type DesiredObject, desiredObjects } from "./desired-object.js";
import { type Keep, keptByAnnotation, orphanedBy } from "./keep.js";
import { type Manifest, readManifests } from "./manifests.js";

/** Why an object that a write dropped is not deleted. */
export interface Kept {
  orphaned: boolean;
  /** Its manifest had a keep annotation. */
  marked: boolean;
  /** Its manifest paused it. */
  paused: boolean;
  /** The work goes on holding it, and from now on only reads it. */
  turnedReadOnly?: boolean;
  /** Of the write, if that is known. */
  revision?: bigint;
}

export const orphanedWithAll: Kept = { orphaned: true, marked: false, paused: false };

function turningReadOnly({ keepOnPrune, keepOnDelete }: Keep): Kept {
  return { orphaned: false, marked: keepOnPrune || keepOnDelete, paused: false, turnedReadOnly: true };
}

/** The address of an object that some work on the cluster holds. */
type FindHeld = (key: string) => ResourceMeta | undefined;

/** Only held objects matter, and their inventory entries say what discovery would. */
function heldObjects(spec: WorkSpec, manifests: readonly Manifest[], find: FindHeld): DesiredObject[] {
  return desiredObjects("", spec, manifests, (manifest) => {
    const held = find(objectKey(manifest)) ?? find(objectKey({ ...manifest, namespace: "" }));
    return held ? { ...held, namespaced: held.namespace !== "", deletable: true } : kindNotServed(manifest);
  }).filter(({ key }) => find(key));
}

/** What an agent that had applied the spec before this write would have left on the cluster, by key. */
export function keptBy(
  transition: Transition,
  find: FindHeld,
  inventory: ReadonlyMap<string, InventoryEntry>,
): Map<string, Kept> {
  const found = new Map<string, Kept>();
  if (transition.before.length === 0) return found;
  const before = unpackBundle(transition.before);
  const after = transition.after.length > 0 ? unpackBundle(transition.after) : undefined;
  const successors = new Map(
    after && heldObjects(after, readManifests(after), find).map(({ key, options }) => [key, options]),
  );
  const manifests = readManifests(before);
  const annotations = new Map(manifests.map(({ ordinal, options }) => [ordinal, options]));
  const occasion = after ? "keepOnPrune" : "keepOnDelete";
  for (const { key, address, options } of heldObjects(before, manifests, find)) {
    const readOnly = options.strategy === "ReadOnly";
    // A work has no say over an object that it has only ever read.
    if (readOnly && !inventory.has(key)) continue;
    const orphaned = transition.orphansAll || options[occasion] || orphanedBy(after, address);
    const marks = keptByAnnotation(annotations.get(address.ordinal) ?? {});
    const marked = marks[occasion] || (readOnly && inventory.get(key)?.markedBeforeReadOnly === true);
    const successor = successors.get(key);
    if (!successor && (orphaned || options.paused))
      found.set(key, { orphaned, marked, paused: options.paused });
    if (successor?.strategy === "ReadOnly" && !readOnly) found.set(key, turningReadOnly(marks));
  }
  return found;
}

export function withKept(entry: InventoryEntry, kept: Kept): InventoryEntry {
  if (kept.turnedReadOnly) return { ...entry, markedBeforeReadOnly: kept.marked };
  const paused = entry.paused || kept.paused;
  if (!kept.orphaned) return { ...entry, paused };
  const orphaning = create(OrphaningSchema, {
    marked: kept.marked || entry.orphaning?.marked,
    revision: entry.orphaning?.revision ?? kept.revision,
  });
  return { ...entry, paused, orphaning, keepOnPrune: true, keepOnDelete: true };
}
