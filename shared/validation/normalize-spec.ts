import { hash } from "node:crypto";
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { create, toBinary } from "@bufbuild/protobuf";
import {
  SourceSchema,
  WorkloadSchema,
  type WorkSpec,
  WorkSpecSchema,
} from "../../proto/gen/spokework/v1/spec_pb.js";
import { at, badInput } from "../base/errors.js";
import { canonicalJson, decodeJson, type JsonObject } from "../base/json.js";
import { quote } from "../base/suggest.js";
import { neverRuns } from "../work/hooks.js";
import { limits, pastLimit } from "../work/limits.js";
import { withoutCredentials } from "../work/source-uri.js";
import { clusterScopedKinds } from "./cluster-scoped-kinds.js";
import { type Manifest, manifestFromBytes } from "./normalize-manifest.js";
import { validateMessage } from "./proto-options.js";

/** How many bytes to check before yielding, so that a hub keeps serving while it validates a large work. */
const bytesPerYield = 256 * 1024;

/**
 * Checks a spec and returns it in the one form that is digested, signed and stored; normalising that again
 * changes nothing. `places` says where each manifest came from, for messages.
 */
export async function normalizeSpec(spec: WorkSpec, places: readonly string[] = []): Promise<WorkSpec> {
  const placeOf = (index: number): string => places[index] ?? `spec.workload.manifests[${index}]`;
  const given = spec.workload?.manifests ?? [];
  if (given.length === 0) {
    throw badInput("the work has no manifests; to remove its objects, delete the work");
  }
  if (toBinary(WorkSpecSchema, { ...spec, workload: undefined }).length > limits.optionBytes) {
    throw badInput(pastLimit.optionBytes);
  }
  await validateMessage(WorkSpecSchema, spec, { path: "spec", refuseUnknown: true });

  // Identical duplicates count once, so the exact limits apply only after they are gone.
  if (given.length > 2 * limits.workObjects) throw badInput(pastLimit.workObjects);
  const manifests: Manifest[] = [];
  let sinceYield = 0;
  for (const [index, bytes] of given.entries()) {
    manifests.push(at(placeOf(index), () => manifestFromBytes(bytes)));
    sinceYield += bytes.length;
    if (sinceYield > bytesPerYield) sinceYield = await yieldToEventLoop(0);
  }
  const distinct = withoutDuplicates(manifests, spec.defaultNamespace || "default", placeOf);
  if (distinct.length > limits.workObjects) throw badInput(pastLimit.workObjects);
  if (distinct.reduce((sum, { length }) => sum + length, 0) > limits.workBytes)
    throw badInput(pastLimit.workBytes);

  const uri = withoutCredentials(spec.source?.uri ?? "");
  const revision = spec.source?.revision ?? "";
  if (uri.length + revision.length > 4096)
    throw badInput("spec.source is past the limit of 4,096 characters");
  return {
    ...spec,
    workload: create(WorkloadSchema, { manifests: distinct }),
    source: uri || revision ? create(SourceSchema, { uri, revision }) : undefined,
  };
}

/** Whether both would be applied at the same point. A hook may name the object of an ordinary manifest or another hook. */
function collide({ hook: a }: Manifest, { hook: b }: Manifest): boolean {
  if (!a || !b) return !a && !b;
  return a.events.some(({ phase, on }) => b.events.some((other) => other.phase === phase && other.on === on));
}

function areEqual({ bytes: a }: Manifest, { bytes: b }: Manifest): boolean {
  return Buffer.compare(a, b) === 0 || apartFromNamespace(a) === apartFromNamespace(b);
}

function withoutDuplicates(
  manifests: Manifest[],
  defaultNamespace: string,
  placeOf: (index: number) => string,
): Uint8Array[] {
  const defined = new Set(manifests.map((manifest) => manifest.definesClusterKind));
  const identified = manifests.map((manifest, index) => {
    const type = `${manifest.group}/${manifest.kind}`;
    const scope =
      clusterScopedKinds.has(type) || defined.has(type) ? "" : manifest.namespace || defaultNamespace;
    // Hooks with generated names are the same only if their manifests are.
    const id = manifest.generated ? hash("sha256", manifest.bytes) : manifest.name;
    return { manifest, index, scope, key: `${type}/${scope}/${id}` };
  });
  const applied = new Set(identified.flatMap(({ manifest, key }) => (neverRuns(manifest.hook) ? [] : key)));
  const kept = new Map<string, typeof identified>();
  const distinct = identified.filter((each) => {
    const { manifest, index, scope, key } = each;
    const namesakes = kept.get(key) ?? [];
    if (neverRuns(manifest.hook) && (applied.has(key) || namesakes.length > 0)) return false;
    const earlier = namesakes.find((other) => collide(other.manifest, manifest));
    if (!earlier) return kept.set(key, [...namesakes, each]);
    if (areEqual(earlier.manifest, manifest)) return false;
    const title = `${manifest.kind} ${quote(scope ? `${scope}/${manifest.name}` : manifest.name)}`;
    throw badInput(
      `${placeOf(index)}: ${title} is a duplicate that differs from the one at ${placeOf(earlier.index)}`,
    );
  });
  return distinct.map(({ manifest }) => manifest.bytes);
}

function apartFromNamespace(bytes: Uint8Array): string {
  const manifest = decodeJson(bytes) as JsonObject;
  return canonicalJson({ ...manifest, metadata: { ...(manifest.metadata as JsonObject), namespace: null } });
}
