import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { canonicalJson, decodeJson, type JsonObject } from "../../shared/base/json.js";
import { type Hook, type OperationType, type Phase, phases } from "../../shared/work/hooks.js";
import { type Address, isDefinition, isNamespace, objectKey } from "../kube/address.js";
import { shortDigest } from "../kube/digest.js";
import { oneOf } from "../kube/kinds.js";
import type { DesiredObject } from "./desired-object.js";
import { readManifests } from "./manifests.js";

/** A hook as its generation lists it. With `generateName`, its address has no name yet. */
export interface ListedHook {
  object: DesiredObject;
  hook: Hook;
  generateName?: string;
}

/** One phase of one hook in one operation. It is an apply-once object, whose digest names the three. */
export interface HookRun extends DesiredObject {
  hook: Hook;
  phase: Phase;
  /** The types of operation in which it runs. */
  on: OperationType[];
  generateName?: string;
  /** An object that already exists counts as the run. */
  createOnly: boolean;
}

const digestPrefix = "hook-";
const isClaim = oneOf("/PersistentVolumeClaim", "/PersistentVolume");
/** As the API server makes them: at most 63 characters, the last five generated. */
const generated = { base: 58, suffix: 5 };

/** The kinds that hooks depend on, in the order in which Helm and Argo CD create them. Any other comes later. */
const kindOrder =
  `PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget ServiceAccount Secret
  ConfigMap StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole ClusterRoleBinding
  Role RoleBinding Service DaemonSet Pod ReplicaSet Deployment StatefulSet Job CronJob`.split(/\s+/);

export function isHookRun(desired: DesiredObject | undefined): desired is HookRun {
  return desired !== undefined && "phase" in desired;
}

/** A hook of such a kind is never deleted, by a policy or otherwise. */
export function holdsData(address: Address): boolean {
  return isNamespace(address) || isDefinition(address) || isClaim(address);
}

/** Whether an apply-once record is that of a hook in another operation than these. */
export function isOtherOperation(digest: string, ids: readonly string[]): boolean {
  return digest.startsWith(digestPrefix) && !ids.some((id) => digest.startsWith(`${digestPrefix}${id}-`));
}

/** A digest of the manifests whose change runs the hooks: all but hooks that no apply runs, in any order. */
export function contentDigestOf(spec: WorkSpec): string {
  const digests = readManifests(spec)
    .filter(({ ordinal, hook }) => ordinal >= 0 && (!hook || hook.events.some(({ on }) => on !== "delete")))
    .map(({ digest }) => digest);
  return shortDigest([spec.defaultNamespace || "default", ...digests.sort()].join());
}

function withName(object: DesiredObject, name: string): DesiredObject {
  const manifest = decodeJson(object.bytes) as JsonObject;
  const address = { ...object.address, name };
  const bytes = Buffer.from(
    canonicalJson({ ...manifest, metadata: { ...(manifest.metadata as JsonObject), name } }),
  );
  return { ...object, address, key: objectKey(address), bytes };
}

function runOf({ object, hook, generateName }: ListedHook, phase: Phase, digest: string): HookRun {
  // Not random, so that a restarted agent finds the object again.
  const suffix = shortDigest(digest).slice(0, generated.suffix);
  const kept = holdsData(object.address) && { keepOnPrune: true, keepOnDelete: true };
  return {
    ...(generateName ? withName(object, generateName.slice(0, generated.base) + suffix) : object),
    digest,
    options: { ...object.options, ...kept, strategy: "Once", feedbackRules: [], conditionRules: [] },
    hook,
    phase,
    on: hook.events.flatMap((event) => (event.phase === phase ? event.on : [])),
    generateName,
    createOnly: object.options.strategy === "CreateOnly",
  };
}

const compareText = (a: string, b: string): number => Number(a > b) - Number(a < b);

function compareKinds({ address: a }: HookRun, { address: b }: HookRun): number {
  const rank = (kind: string): number =>
    kindOrder.includes(kind) ? kindOrder.indexOf(kind) : kindOrder.length;
  return rank(a.kind) - rank(b.kind) || compareText(a.kind, b.kind);
}

/** A post-apply hook waits for the objects to be Ready, unless it is Helm's. */
export function awaitsReady({ phase, hook }: HookRun): boolean {
  return phase === "post-apply" && hook.tool !== "Helm";
}

/** Within a weight, Helm goes by name and then kind, and Argo CD by kind and then name. */
function compareRuns(a: HookRun, b: HookRun): number {
  const isHelm = ({ hook }: HookRun): number => Number(hook.tool === "Helm");
  const byName = compareText(a.generateName ?? a.address.name, b.generateName ?? b.address.name);
  return (
    phases.indexOf(a.phase) - phases.indexOf(b.phase) ||
    Number(awaitsReady(a)) - Number(awaitsReady(b)) ||
    a.hook.weight - b.hook.weight ||
    isHelm(b) - isHelm(a) ||
    (isHelm(a) ? byName || compareKinds(a, b) : compareKinds(a, b) || byName)
  );
}

const known = new WeakMap<readonly ListedHook[], { id: string; runs: HookRun[] }>();

/** Every run that the hooks can have in the operation with this id, whatever its type, in order. */
export function hookRuns(hooks: readonly ListedHook[], id: string): readonly HookRun[] {
  const cached = known.get(hooks);
  if (cached?.id === id) return cached.runs;
  const namesakes = new Map<string, number>();
  // Sorted, so that reordering the manifests gives no run another digest.
  const runs = hooks
    .toSorted((a, b) => compareText(a.object.digest, b.object.digest))
    .flatMap((listed) =>
      [...new Set(listed.hook.events.map(({ phase }) => phase))].map((phase) => {
        const { group, kind, name } = listed.object.address;
        // Without the namespace, which is only a guess until the kind is served.
        const slot = `${phase} ${group} ${kind} ${listed.generateName ?? name}`;
        const count = (namesakes.get(slot) ?? 0) + 1;
        namesakes.set(slot, count);
        return runOf(listed, phase, `${digestPrefix}${id}-${shortDigest(`${slot} ${count}`).slice(0, 12)}`);
      }),
    )
    .sort(compareRuns);
  known.set(hooks, { id, runs });
  return runs;
}
