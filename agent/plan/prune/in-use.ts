import { create } from "@bufbuild/protobuf";
import { EarlierUsesSchema, type InventoryEntry } from "../../../proto/gen/spokework/v1/agent_state_pb.js";
import { listAt } from "../../../shared/base/json.js";
import { findCondition } from "../../../shared/work/condition.js";
import { numberAt } from "../../health/ready-condition.js";
import { type Address, contains, describeObject } from "../../kube/address.js";
import { isBinding, isCustom, isPodDependency, isWorkload, oneOf, runsToAnEnd } from "../../kube/kinds.js";
import { wholeObject } from "../../live/live-object.js";
import { manifestOf } from "../../model/apply-patch.js";
import type { Item } from "../../model/item.js";
import { accountOf, accountUser, namesIn, roleKeyOf, subjectsOf } from "../../model/references.js";
import { type Decision, isStep, type Next } from "../decision.js";
import { hasManifest } from "../drift.js";
import { perVersion } from "../per-version.js";

const holdsOnlyValues = oneOf("/ConfigMap", "/Secret");
const mayRunPods = (address: Address): boolean =>
  isWorkload(address) || (isCustom(address) && !isPodDependency(address));

const liveNames = perVersion((object) => [...namesIn(object), ...(object.spec ? [accountOf(object)] : [])]);
const grantOf = perVersion((binding) => ({ subjects: subjectsOf(binding), role: roleKeyOf(binding) }));

/** A workload can be Ready with pods of an earlier template: under `OnDelete`, a partition, or in a CronJob's run. */
const hasEarlierPods = perVersion((object) => {
  const count = (field: string): number => numberAt(object, "status", field) ?? 0;
  if (object.kind === "StatefulSet") return count("updatedReplicas") < count("replicas");
  if (object.kind === "DaemonSet") return count("updatedNumberScheduled") < count("currentNumberScheduled");
  return object.kind === "CronJob" && listAt(object, "status", "active").length > 0;
});

function hasRolledOut({ live, observed, entry, desired }: Item): boolean {
  if (!live || !desired) return false;
  const follows = ["Apply", "OnceFields"].includes(desired.options.strategy);
  if (follows && !hasManifest(entry, desired)) return false;
  const ready = findCondition(observed?.outcome, "Ready") ?? live.ready;
  return ready.status === "True" && !(entry?.earlierUses && hasEarlierPods(live));
}

/**
 * The entry of a workload, with the names that its pods use and its new manifest no longer does.
 * After the update nothing on the workload shows them, so they are noted before it, until it has rolled out.
 */
export function withEarlierUses(
  item: Item,
  dependencies: () => ReadonlySet<string>,
): InventoryEntry | undefined {
  const { entry, desired, live, address } = item;
  if (!entry || !desired || !live) return entry;
  if (hasManifest(entry, desired))
    return entry.earlierUses && hasRolledOut(item) ? { ...entry, earlierUses: undefined } : entry;
  if (!mayRunPods(address) || !entry.lastApply || dependencies().size === 0) return entry;
  const noted = entry.earlierUses?.names ?? [];
  const used = liveNames(live).filter((name) => dependencies().has(name) && !noted.includes(name));
  const kept = used.length > 0 ? namesIn(manifestOf(desired)) : undefined;
  const added = new Set(used.filter((name) => !kept?.has(name)));
  if (added.size === 0) return entry;
  return { ...entry, earlierUses: create(EarlierUsesSchema, { names: [...noted, ...added] }) };
}

/** The names that a workload's pods may use while they are not the Ready pods that the generation asks for. */
function namesInUse(item: Item): readonly string[] {
  const { address, desired, entry, live } = item;
  if (!live || !mayRunPods(address)) return [];
  if (!desired) return entry?.paused || live.paused ? liveNames(live) : [];
  if (!hasRolledOut(item)) return [...liveNames(live), ...(entry?.earlierUses?.names ?? [])];
  // These options keep a manifest's change from the live workload, whose pods are then never replaced.
  const { strategy, rulesOnChange } = desired.options;
  if (
    !isWorkload(address) ||
    runsToAnEnd(address) ||
    (strategy !== "CreateOnly" && rulesOnChange.length === 0)
  )
    return [];
  const manifest = manifestOf(desired);
  const listed = namesIn(manifest).add(accountOf(manifest));
  return liveNames(live).filter((name) => !listed.has(name));
}

/** By key, each object that pods may still use, with the workload of those pods. */
function usedObjects(items: readonly Item[]): Map<string, Item> {
  const used = new Map<string, Item>();
  const users = items
    .map((item) => [item, namesInUse(item)] as const)
    .filter(([, names]) => names.length > 0);
  if (users.length === 0) return used;
  const byName = new Map<string, Item[]>();
  for (const item of items.filter(({ address }) => isPodDependency(address)))
    byName.set(item.address.name, [...(byName.get(item.address.name) ?? []), item]);

  const follow = (names: readonly string[], workload: Item): void => {
    for (const { key, address, live } of names.flatMap((name) => byName.get(name) ?? [])) {
      if (used.has(key) || !["", workload.address.namespace].includes(address.namespace)) continue;
      used.set(key, workload);
      // A service account names pull Secrets, and a claim its volume.
      if (live && !holdsOnlyValues(address)) follow([...namesIn(wholeObject(live))], workload);
    }
  };
  const byUser = new Map<string, Item>();
  for (const [workload, names] of users) {
    follow(names, workload);
    for (const name of names) byUser.set(accountUser(workload.address.namespace, name), workload);
  }
  for (const { key, address, live } of items) {
    const grant = live && isBinding(address) ? grantOf(live) : undefined;
    const workload = grant?.subjects.map((subject) => byUser.get(subject)).find(Boolean);
    if (grant && workload) used.set(key, workload).set(grant.role, workload);
  }
  return used;
}

export function waitingForReady(message: string): Next {
  return { is: "waiting", reason: "WaitingForReady", message };
}

/** The prunes that wait until the pods that may use the object have been replaced. */
export function prunesInUse(decisions: readonly Decision[]): Map<Decision, Next> {
  const prunes = decisions.filter((decision) => isStep(decision, "delete"));
  const used = usedObjects(prunes.length > 0 ? decisions.map(({ item }) => item) : []);
  const held = prunes.filter(({ item }) => used.has(item.key));
  return new Map(
    (held.length > 0 ? prunes : []).flatMap((decision) => {
      const { key, address } = decision.item;
      const workload =
        used.get(key) ?? used.get(held.find(({ item }) => contains(address, item.address))?.item.key ?? "");
      if (!workload) return [];
      const message = `pods of ${describeObject(workload.address)} may still use it, so it is pruned once they have been replaced`;
      return [[decision, waitingForReady(message)]];
    }),
  );
}
