import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { durationPattern, parseDuration } from "../base/duration.js";
import { decodeJson, type Json, type JsonObject, textAt } from "../base/json.js";
import { argoWave, hookAnnotations, optionAnnotations } from "./annotations.js";

export const phases = [
  "pre-apply",
  "apply",
  "post-apply",
  "on-failure",
  "pre-delete",
  "post-delete",
] as const;
export type Phase = (typeof phases)[number];

export const deletePolicies = ["before-hook-creation", "hook-succeeded", "hook-failed"] as const;
export type DeletePolicy = (typeof deletePolicies)[number];

/** What a write is on one cluster. */
export type OperationType = "install" | "upgrade" | "rollback" | "delete";

/** One occasion on which a hook runs. */
export interface HookEvent {
  phase: Phase;
  on: OperationType;
}

/** A hook, as an object's annotations declare it. */
export interface Hook {
  tool: "Spokework" | "Helm" | "Argo CD";
  /** The words in its annotation. */
  names: string[];
  /** Empty for a hook that never runs, such as a test. */
  events: HookEvent[];
  weight: number;
  deletePolicies: DeletePolicy[];
  deadlineMs: number;
}

const defaultDeadlineMs = 10 * 60_000;
const helmHook = "helm.sh/hook";
const argoHook = "argocd.argoproj.io/hook";

function eventsOf(phase: Phase): HookEvent[] {
  const types: OperationType[] = phase.endsWith("-delete") ? ["delete"] : ["install", "upgrade"];
  return types.map((on) => ({ phase, on }));
}

const ownEvents = new Map<string, HookEvent[]>(phases.map((phase) => [phase, eventsOf(phase)]));
const argoEvents = new Map<string, HookEvent[]>([
  ["PreSync", eventsOf("pre-apply")],
  ["Sync", eventsOf("apply")],
  ["PostSync", eventsOf("post-apply")],
  ["SyncFail", eventsOf("on-failure")],
  ["PreDelete", eventsOf("pre-delete")],
  ["PostDelete", eventsOf("post-delete")],
  ["Skip", []],
]);
const helmEvents = new Map<string, HookEvent[]>([
  ...(["install", "upgrade", "rollback"] as const).flatMap((on): [string, HookEvent[]][] => [
    [`pre-${on}`, [{ phase: "pre-apply", on }]],
    [`post-${on}`, [{ phase: "post-apply", on }]],
  ]),
  ["pre-delete", eventsOf("pre-delete")],
  ["post-delete", eventsOf("post-delete")],
  ["test", []],
  ["test-success", []],
]);

const annotation = (manifest: Json, key: string): string => textAt(manifest, "metadata", "annotations", key);

function wordsIn(manifest: Json, key: string): string[] {
  return annotation(manifest, key)
    .split(",")
    .flatMap((word) => word.trim() || []);
}

/** The first of these annotations that is a whole number. Helm and Argo CD ignore any other text too. */
export function numberIn(manifest: Json, ...keys: string[]): number | undefined {
  const text = keys.map((key) => annotation(manifest, key)).find((value) => /^[-+]?\d{1,9}$/.test(value));
  return text === undefined ? undefined : Number(text);
}

/** Argo CD spells `hook-failed` as `HookFailed`. */
function deletePoliciesOf(manifest: Json): DeletePolicy[] {
  const bare = (word: string): string => word.replaceAll("-", "").toLowerCase();
  for (const key of [
    hookAnnotations.deletePolicy,
    `${argoHook}-delete-policy`,
    `${helmHook}-delete-policy`,
  ]) {
    const words = wordsIn(manifest, key).map(bare);
    if (words.length > 0) return deletePolicies.filter((policy) => words.includes(bare(policy)));
  }
  return ["before-hook-creation"];
}

/** Our annotation wins over Argo CD's, and that over Helm's if it names a phase that Argo CD knows. */
function declaredBy(manifest: Json): Pick<Hook, "tool" | "names" | "events"> | undefined {
  const lookUp = (names: string[], table: Map<string, HookEvent[]>): HookEvent[] =>
    names.flatMap((name) => table.get(name) ?? []);
  const own = wordsIn(manifest, hookAnnotations.hook);
  if (own.length > 0) return { tool: "Spokework", names: own, events: lookUp(own, ownEvents) };

  const argo = wordsIn(manifest, argoHook);
  const helm = wordsIn(manifest, helmHook).map((name) => name.toLowerCase());
  // Helm 2's way to install a CRD first, which is what happens to an ordinary one.
  const helmApplies = helm.length > 0 && !helm.includes("crd-install");
  if (helmApplies && !argo.some((name) => argoEvents.has(name))) {
    // One unknown word makes Helm skip the whole manifest.
    const known = helm.every((name) => helmEvents.has(name));
    return { tool: "Helm", names: helm, events: known ? lookUp(helm, helmEvents) : [] };
  }
  return argo.length > 0 ? { tool: "Argo CD", names: argo, events: lookUp(argo, argoEvents) } : undefined;
}

/** The hook that a manifest declares, if any. */
export function hookOf(manifest: Json): Hook | undefined {
  const declared = declaredBy(manifest);
  if (!declared) return undefined;
  const deadline = annotation(manifest, hookAnnotations.deadline);
  const isDuration = deadline.length <= 100 && durationPattern.test(deadline);
  return {
    ...declared,
    weight: numberIn(manifest, optionAnnotations.wave, argoWave, `${helmHook}-weight`) ?? 0,
    deletePolicies: deletePoliciesOf(manifest),
    deadlineMs: isDuration ? parseDuration(deadline) || Number.POSITIVE_INFINITY : defaultDeadlineMs,
  };
}

/** Whether the manifest is a hook that never runs. */
export function neverRuns(hook: Hook | undefined): boolean {
  return hook?.events.length === 0;
}

/** Such as `Job smoke (Helm hook test)`. */
export function describeHook(manifest: Json, { tool, names }: Hook): string {
  const name = textAt(manifest, "metadata", "name") || textAt(manifest, "metadata", "generateName");
  return `${textAt(manifest, "kind")} ${name} (${tool} hook ${names.join(",")})`;
}

/** The hooks of a normalised spec. */
export function hooksOf(spec: WorkSpec | undefined): { manifest: Json; hook: Hook }[] {
  return (spec?.workload?.manifests ?? []).flatMap((bytes) => {
    // Manifests are canonical JSON, so the many that are no hooks need not be parsed.
    if (!Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).includes('/hook":')) return [];
    const manifest = decodeJson(bytes);
    const hook = hookOf(manifest);
    return hook ? { manifest, hook } : [];
  });
}

/**
 * Marks the Job or Pod of a Helm install or upgrade hook as apply-once, as 0.1.0 did with plain files. A hook needs
 * no such marks, but without them the same files would make a new generation.
 */
export function withHookOptions(manifest: JsonObject): JsonObject {
  const type = `${textAt(manifest, "apiVersion")}/${textAt(manifest, "kind")}`;
  if (type !== "batch/v1/Job" && type !== "v1/Pod") return manifest;
  if (!/install|upgrade/i.test(annotation(manifest, helmHook))) return manifest;
  const metadata = manifest.metadata as JsonObject;
  const own = metadata.annotations as JsonObject;
  const { updateStrategy, recreateOnImmutable } = optionAnnotations;
  if (own[updateStrategy] !== undefined && own[updateStrategy] !== "ApplyOnce") return manifest;
  const annotations = { [updateStrategy]: "ApplyOnce", [recreateOnImmutable]: "true", ...own };
  return { ...manifest, metadata: { ...metadata, annotations } };
}
