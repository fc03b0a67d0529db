import type { KeyObject } from "node:crypto";
import type { RenderCluster } from "../../proto/gen/spokework/v1/render_pb.js";
import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { hasCode } from "../../shared/base/errors.js";
import { decodeJson, type JsonObject } from "../../shared/base/json.js";
import { objectNameOf } from "../../shared/work/object-name.js";
import { readIntent, signIntent } from "../../shared/work/signature.js";
import type { Api } from "../calls/api.js";
import { retrying } from "../calls/retry.js";
import { ClusterNotRenderable } from "./assign-variants.js";

export interface LookupScope {
  /** Of the work. */
  name: string;
  /** The spec that is being rendered, with the releases that it adopts. */
  spec: WorkSpec;
  key?: KeyObject;
  signal?: AbortSignal;
}

async function releaseObjects(api: Api, scope: LookupScope, cluster: string): Promise<Uint8Array[]> {
  const { name, spec, key, signal } = scope;
  const { executor } = spec;
  const answers = spec.adoptReleases.map(async (release) => {
    const signature = key && signIntent(key, name, cluster, readIntent(release, executor));
    try {
      const request = { cluster, name, release, executor, signature };
      return (await api.render.readRelease(request, { signal, timeoutMs: 120_000 })).objects;
    } catch (error) {
      if (!hasCode(error, "Unavailable", "DeadlineExceeded", "FailedPrecondition")) throw error;
      throw new ClusterNotRenderable(`the release ${release.name} cannot be read: ${error.message}`);
    }
  });
  return (await Promise.all(answers)).flat();
}

/** What `lookup` may find on a cluster. An adopted release's live object goes before the work's own manifest. */
export async function lookupObjects(
  api: Api,
  scope: LookupScope,
  { name: cluster, hasWork, workIsLost }: Pick<RenderCluster, "name" | "hasWork" | "workIsLost">,
): Promise<JsonObject[]> {
  const { name, spec, signal } = scope;
  if (workIsLost && spec.adoptReleases.length === 0) {
    throw new ClusterNotRenderable(
      "the hub has lost the generation that lookup needs; add --adopt to read it from the cluster",
    );
  }
  const [live, stored] = await Promise.all([
    releaseObjects(api, scope, cluster),
    hasWork && !workIsLost
      ? retrying(
          () => api.works.getWork({ cluster, name, withSpec: true, showSecrets: true }, { signal }),
          signal,
        )
      : undefined,
  ]);
  const objects = new Map<string, JsonObject>();
  for (const bytes of [...(stored?.work?.spec?.workload?.manifests ?? []), ...live]) {
    const object = decodeJson(bytes) as JsonObject;
    objects.set(JSON.stringify(objectNameOf(object, spec.defaultNamespace)), object);
  }
  return [...objects.values()];
}
