import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { ResourceError } from "../../proto/gen/spokework/v1/status_pb.js";
import { backoffMs } from "../../shared/base/backoff.js";
import { apiVersionOf } from "../../shared/work/api-version.js";
import { neverRuns } from "../../shared/work/hooks.js";
import { type Address, objectKey } from "../kube/address.js";
import { apiError, kindNotServed } from "../kube/api-error.js";
import type { Discovery, ServedKind } from "../kube/discovery.js";
import { type DesiredObject, desiredObjects } from "./desired-object.js";
import { withExistingNamespaces } from "./existing-namespaces.js";
import type { ListedHook } from "./hook-runs.js";
import type { Attempt } from "./item.js";
import { type Manifest, readManifests } from "./manifests.js";

/** A generation's objects, after discovery has said how the cluster serves their kinds. */
export interface Resolved {
  spec: WorkSpec;
  /** The ordinary ones. */
  objects: DesiredObject[];
  hooks: ListedHook[];
  /** The hooks that never run. If the inventory has the object of one, that is not pruned either. */
  skipped: Manifest[];
  /** Present while a kind is not served or discovery fails: what it takes to ask again. */
  unresolved?: { manifests: Manifest[]; kinds: Map<string, ServedKind | ResourceError>; attempt: Attempt };
}

export interface Resolver {
  discovery: Discovery;
  /** The namespaces that the agent is limited to, if it is. */
  namespaces?: readonly string[];
  now(): number;
}

/** An earlier result for the same spec. `basis` describes the work's CRDs: when it changes, the backoff starts over. */
export interface Retry {
  earlier: Resolved;
  basis: string;
}

const kindId = (manifest: Manifest): string => `${apiVersionOf(manifest)} ${manifest.kind}`;

function splitHooks(
  work: string,
  spec: WorkSpec,
  manifests: readonly Manifest[],
  kindOf: (manifest: Manifest) => ServedKind | ResourceError,
): Pick<Resolved, "objects" | "hooks"> {
  const hooks = manifests.flatMap((manifest) => {
    const { hook, generateName } = manifest;
    const [object] = hook ? desiredObjects(work, spec, [manifest], kindOf) : [];
    // A work that may only read an object does not write it as a hook either.
    return hook && object && object.options.strategy !== "ReadOnly" ? { object, hook, generateName } : [];
  });
  const ordinary = manifests.filter(({ hook }) => !hook);
  return { objects: desiredObjects(work, spec, ordinary, kindOf), hooks };
}

/** Resolves a spec. A retry asks only for the missing kinds, and keeps the same `objects` if nothing is new. */
export async function resolveSpec(
  { discovery, namespaces, now }: Resolver,
  work: string,
  spec: WorkSpec,
  retry?: Retry,
): Promise<Resolved> {
  const before = retry?.earlier.unresolved;
  const listed = before?.manifests ?? withExistingNamespaces(readManifests(spec), namespaces);
  const manifests = listed.filter(({ hook }) => !neverRuns(hook));
  const skipped = listed.filter(({ hook }) => neverRuns(hook));
  const kinds = new Map(before?.kinds);
  let changed = false;
  await Promise.all(
    [...new Map(manifests.map((manifest) => [kindId(manifest), manifest]))].map(async ([id, manifest]) => {
      const known = kinds.get(id);
      if (known && "resource" in known) return;
      const { served, failure } = await discovery.find(manifest);
      const found =
        served ?? (failure ? apiError(failure, { ...manifest, resource: "" }) : kindNotServed(manifest));
      changed ||= "resource" in found || found.message !== known?.message;
      kinds.set(id, found);
    }),
  );
  const kindOf = (manifest: Manifest): ServedKind | ResourceError =>
    kinds.get(kindId(manifest)) ?? kindNotServed(manifest);
  const { objects, hooks } = retry && !changed ? retry.earlier : splitHooks(work, spec, manifests, kindOf);
  const errors = [...kinds.values()].filter((kind): kind is ResourceError => !("resource" in kind));
  if (errors.length === 0) return { spec, objects, hooks, skipped };

  const basis = retry?.basis ?? "";
  const failures = before?.attempt.basis === basis ? before.attempt.failures + 1 : 1;
  const at = now();
  const maxMs = errors.some((error) => error.cause.case === "unavailable") ? 10_000 : 30_000;
  const attempt: Attempt = { action: "read", basis, failures, at, retryAt: at + backoffMs(failures, maxMs) };
  return { spec, objects, hooks, skipped, unresolved: { manifests: listed, kinds, attempt } };
}

const indexes = new WeakMap<DesiredObject[], Map<string, DesiredObject>>();

/** The namespace of an unresolved object is a guess, so it is also indexed as cluster-scoped. */
function keysOf(object: DesiredObject): [string, DesiredObject][] {
  const guesses = object.error ? [objectKey({ ...object.address, namespace: "" })] : [];
  return [object.key, ...guesses].map((key) => [key, object]);
}

/** The object that the generation lists under this key, whether or not its kind is resolved. */
export function findListed(resolved: Resolved | undefined, key: string): DesiredObject | undefined {
  if (!resolved) return undefined;
  const index = indexes.get(resolved.objects) ?? new Map(resolved.objects.flatMap(keysOf));
  indexes.set(resolved.objects, index);
  return index.get(key);
}

/** Whether the generation means to write the object, and so would inherit it from another work. */
export function claims(resolved: Resolved | undefined, key: string): boolean {
  const listed = findListed(resolved, key);
  return listed !== undefined && listed.options.strategy !== "ReadOnly";
}

/** Whether the generation lists the object as a hook that never runs. Such an object is left as it is. */
export function isSkipped(resolved: Resolved | undefined, address: Address): boolean {
  const defaultNamespace = resolved?.spec.defaultNamespace || "default";
  return (resolved?.skipped ?? []).some(
    ({ group, kind, namespace, name }) =>
      name === address.name &&
      kind === address.kind &&
      group === address.group &&
      (address.namespace === "" || address.namespace === (namespace || defaultNamespace)),
  );
}
