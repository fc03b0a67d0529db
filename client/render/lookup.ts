import type { KeyObject } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import type { RenderCluster } from "../../proto/gen/spokework/v1/render_pb.js";
import { HelmReleaseSchema, type WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { hasCode } from "../../shared/base/errors.js";
import { decodeJson, type JsonObject, textAt } from "../../shared/base/json.js";
import type { Release } from "../../shared/work/helm-release.js";
import { objectNameOf } from "../../shared/work/object-name.js";
import { readIntent, signIntent } from "../../shared/work/signature.js";
import type { WantedObject } from "../../shared/workset/workload-source.js";
import type { Api } from "../calls/api.js";
import { retrying } from "../calls/retry.js";
import { type ClusterLookup, ClusterNotRenderable } from "./assign-variants.js";

export interface LookupScope {
  /** Of the work. */
  name: string;
  /** The spec that is being rendered, with the releases that it adopts. */
  spec: WorkSpec;
  adopting: boolean;
  isWorkSet: boolean;
  /** The caller is a previewer, so Secret values come back hidden, and no release is read. */
  redacted: boolean;
  key?: KeyObject;
  signal?: AbortSignal;
}

type Target = Pick<RenderCluster, "name" | "hasWork" | "workIsLost">;

async function readRelease(
  api: Api,
  { name, spec: { executor }, key, signal }: LookupScope,
  cluster: string,
  given: Release,
  object?: Omit<WantedObject, "release">,
): Promise<{ objects: Uint8Array[]; foreign?: boolean }> {
  const release = create(HelmReleaseSchema, given);
  const signature = key && signIntent(key, name, cluster, readIntent(release, executor));
  try {
    const request = { cluster, name, release, object, executor, signature };
    return await api.render.readRelease(request, { signal, timeoutMs: 120_000 });
  } catch (error) {
    if (!hasCode(error, "Unavailable", "DeadlineExceeded", "FailedPrecondition")) throw error;
    throw new ClusterNotRenderable(`the release ${release.name} cannot be read: ${error.message}`);
  }
}

async function previousGeneration(
  api: Api,
  { name, adopting, isWorkSet, redacted, signal }: LookupScope,
  { name: cluster, hasWork, workIsLost }: Target,
): Promise<WorkSpec | undefined> {
  if (workIsLost && adopting) return undefined;
  if (workIsLost) {
    throw new ClusterNotRenderable(
      "the hub has lost the generation that lookup needs; add --adopt to read it from the cluster",
    );
  }
  const request = { cluster, name, showSecrets: !redacted };
  if (hasWork)
    return (await retrying(() => api.works.getWork({ ...request, withSpec: true }, { signal }), signal)).work
      ?.spec;
  if (!isWorkSet) return undefined;
  // The rollout may give the cluster its first generation, and so its passwords, before this one is stored.
  try {
    const { spec, selected } = await retrying(() => api.fleet.renderWorkSet(request, { signal }), signal);
    return selected ? spec : undefined;
  } catch (error) {
    if (hasCode(error, "NotFound", "InvalidArgument", "DataLoss")) return undefined;
    throw error;
  }
}

/**
 * What `lookup` may find on a cluster. An adopted release's live object goes before the work's own manifest, and that
 * before the manifest of a work that it takes a release from.
 */
export function clusterLookup(
  api: Api,
  scope: LookupScope,
  cluster: Target,
  formerWorks: readonly { name: string; target: Target }[],
): ClusterLookup {
  const { spec, adopting, redacted } = scope;
  const releasesToRead = redacted ? [] : spec.adoptReleases;
  const idOf = (object: JsonObject): string => JSON.stringify(objectNameOf(object, spec.defaultNamespace));
  const known = new Map<string, JsonObject>();
  const foreign = new Map<string, WantedObject>();
  const namedReads = new Map<string, Promise<void>>();
  let reading: Promise<void> | undefined;

  function add(manifests: readonly Uint8Array[]): void {
    for (const object of manifests.map(decodeJson) as JsonObject[]) known.set(idOf(object), object);
  }

  async function readAll(): Promise<void> {
    const [specs, releases] = await Promise.all([
      Promise.all([
        ...formerWorks.map(({ name, target }) =>
          previousGeneration(api, { ...scope, name, isWorkSet: false }, target),
        ),
        previousGeneration(api, scope, cluster),
      ]),
      Promise.all(releasesToRead.map((release) => readRelease(api, scope, cluster.name, release))),
    ]);
    add(specs.flatMap((each) => each?.workload?.manifests ?? []));
    add(releases.flatMap(({ objects }) => objects));
  }

  /** Argo CD leaves no record that lists the release's objects, and Flux may keep it in another namespace. */
  async function readNamed(id: string, wanted: WantedObject): Promise<void> {
    if (textAt(known.get(id), "metadata", "uid")) return;
    const { release, ...object } = wanted;
    const answer = await readRelease(api, scope, cluster.name, release, object);
    add(answer.objects);
    if (!answer.foreign) return;
    known.delete(id);
    foreign.set(id, wanted);
  }

  return {
    async objects(wanted) {
      reading ??= readAll();
      await reading;
      if (wanted && adopting && !redacted) {
        const { apiVersion, kind, namespace, name } = wanted;
        const id = idOf({ apiVersion, kind, metadata: { namespace, name } });
        if (!namedReads.has(id)) namedReads.set(id, readNamed(id, wanted));
        await namedReads.get(id);
      }
      return [...known.values()];
    },
    foreignObjectOf: (manifest) =>
      foreign.size > 0 ? foreign.get(idOf(decodeJson(manifest) as JsonObject)) : undefined,
  };
}
