import type { KeyObject } from "node:crypto";
import { availableParallelism } from "node:os";
import { create } from "@bufbuild/protobuf";
import pLimit from "p-limit";
import type { ApplyClusterRequest } from "../../proto/gen/spokework/v1/cluster_pb.js";
import {
  type ApplyWorkSetRequest,
  type WorkSetSpec,
  WorkSetSpecSchema,
} from "../../proto/gen/spokework/v1/fleet_pb.js";
import { type RenderCluster, RenderClusterSchema } from "../../proto/gen/spokework/v1/render_pb.js";
import {
  HelmReleaseSchema,
  type LabelSelector,
  type WorkSpec,
  WorkSpecSchema,
} from "../../proto/gen/spokework/v1/spec_pb.js";
import { RenderedFromSchema } from "../../proto/gen/spokework/v1/variant_pb.js";
import type { ApplyWorkRequest } from "../../proto/gen/spokework/v1/work_pb.js";
import { badInput, placed } from "../../shared/base/errors.js";
import { nameSome } from "../../shared/base/name-some.js";
import type { CallOptions } from "../../shared/grpc/connect.js";
import { normalizeSpec } from "../../shared/validation/normalize-spec.js";
import { specDigest } from "../../shared/work/bundle.js";
import type { Release } from "../../shared/work/helm-release.js";
import { matchesSelector } from "../../shared/work/selector.js";
import { signIntent } from "../../shared/work/signature.js";
import { decodeValues } from "../../shared/workset/cluster-values.js";
import { normalizeWorkSetSpec } from "../../shared/workset/normalize.js";
import {
  createRenderer,
  type RenderedCluster,
  templateOf,
  withVariant,
} from "../../shared/workset/render.js";
import { referencesIn } from "../../shared/workset/substitution.js";
import {
  type Assignment,
  decodeVariants,
  encodeVariants,
  type Variant,
  variantSet,
} from "../../shared/workset/variants.js";
import type { WorkloadSource } from "../../shared/workset/workload-source.js";
import type { Api } from "../calls/api.js";
import { UnknownClusterError } from "../calls/errors.js";
import { retrying } from "../calls/retry.js";
import { privateKeyOf, type SigningKey } from "../calls/signing.js";
import { type AssignedVariants, assignVariants } from "./assign-variants.js";
import { clusterLookup } from "./lookup.js";

export interface RenderOptions extends Pick<CallOptions, "signal"> {
  sign?: SigningKey;
  /** Clusters that will be applied first, whose labels and values replace the stored ones. */
  clusters?: readonly ApplyClusterRequest[];
  /** The works and WorkSets that this one takes releases from. Their renders are reused, and `lookup` finds their objects. */
  predecessors?: readonly { name: string; cluster: string }[];
  /** How many renders may run at once; by default, one for each core. */
  concurrency?: number;
  /** Counts clusters. */
  onProgress?(done: number, total: number): void;
}

export interface Rendered<Request> {
  /** Normalised, and with its variants. */
  request: Request;
  /** How often the source was rendered. */
  renders: number;
  warnings: string[];
  /** By cluster: the objects whose values were generated just now. */
  generated: Map<string, Uint8Array[]>;
}

type Query = { name: string; cluster?: string; clusterSelector?: LabelSelector };

const hasFixedName = ({ name }: Release): boolean => referencesIn(name, true).length === 0;

/** The spec with what follows from its source. */
function completed(given: WorkSpec | undefined, { releases }: WorkloadSource): WorkSpec {
  const spec = withVariant(create(WorkSpecSchema, given), []);
  if (!spec.adopt || releases.length === 0) return spec;
  const adoptReleases = releases.filter(hasFixedName).map((release) => create(HelmReleaseSchema, release));
  return { ...spec, adoptReleases };
}

const keyOf = ({ sign }: RenderOptions): KeyObject | undefined =>
  sign === undefined ? undefined : privateKeyOf(sign);

async function renderFor(
  api: Api,
  query: Query,
  spec: WorkSpec,
  source: WorkloadSource,
  options: RenderOptions,
): Promise<AssignedVariants & { clusters: RenderedCluster[] }> {
  const { name } = query;
  const { signal, onProgress, concurrency = availableParallelism() } = options;
  const changed = (options.clusters ?? []).filter((each) => !query.cluster || each.name === query.cluster);
  const request = { ...query, moreClusters: changed.map((each) => each.name), sourceDigest: source.digest };
  const inputsOf = (owner: Query) =>
    retrying(
      () => api.render.getRenderInputs({ ...request, ...owner }, { signal, timeoutMs: 300_000 }),
      signal,
    );
  const [inputs, formers] = await Promise.all([
    inputsOf({ name }),
    pLimit(8).map(options.predecessors ?? [], async (former) => ({
      name: former.name,
      ...(await inputsOf({ name: former.name, cluster: former.cluster || query.cluster })),
    })),
  ]);

  const known = new Map<string, RenderCluster>(inputs.clusters.map((cluster) => [cluster.name, cluster]));
  for (const { name, labels, spec } of changed)
    known.set(name, { ...(known.get(name) ?? create(RenderClusterSchema, { name })), labels, spec });
  const clusters = [...known.values()]
    .filter(({ labels }) => matchesSelector(query.clusterSelector, labels))
    .map((cluster) => ({ ...cluster, values: decodeValues(cluster.spec) }));

  const key = keyOf(options);
  const adopting = spec.adopt && source.releases.length > 0;
  const scope = { name, spec, adopting, key, signal, isWorkSet: !query.cluster, redacted: inputs.redacted };
  const assigned = await assignVariants({
    ...{ name, source, clusters, key, concurrency, signal, onProgress },
    capabilities: inputs.capabilities,
    stored: [inputs, ...formers].flatMap(({ stored }) => stored.map(decodeVariants)),
    adopting,
    lookupOn(cluster) {
      const formerWorks = formers.flatMap(({ name, clusters }) =>
        clusters.filter((each) => each.name === cluster).map((target) => ({ name, target })),
      );
      return clusterLookup(api, scope, known.get(cluster) as RenderCluster, formerWorks);
    },
  });
  if (adopting && assigned.renders > 0 && !source.releases.every(hasFixedName)) {
    assigned.warnings.add(
      "a release's name has a placeholder, so if Helm has a record of it, that is not retired: do not run helm uninstall",
    );
  }
  return { ...assigned, clusters };
}

/** Adds what the source renders to for the work's cluster. The spec need not be normalised. Nothing is stored. */
export async function renderWork(
  api: Api,
  request: ApplyWorkRequest,
  source: WorkloadSource,
  options: RenderOptions = {},
): Promise<Rendered<ApplyWorkRequest>> {
  const { name, cluster } = request;
  const own = completed(request.spec, source);
  const { variants, skipped, renders, warnings, generated } = await renderFor(
    api,
    { name, cluster },
    own,
    source,
    options,
  );
  const variant = variants.get(cluster);
  if (!variant) {
    const cause = skipped.get(cluster);
    throw cause ? badInput(`on ${cluster}: ${cause}`) : new UnknownClusterError(cluster);
  }
  return {
    request: {
      ...request,
      spec: await normalizeSpec(withVariant(own, variant.manifests)),
      variants: encodeVariants(variantSet(new Map([[cluster, { variant }]]))),
    },
    ...{ renders, generated },
    warnings: [...warnings],
  };
}

/** Tries the overrides on each cluster's variant, as the hub will, and signs the result for that cluster. */
async function checkedAssignments(
  name: string,
  spec: WorkSetSpec,
  clusters: readonly RenderedCluster[],
  variants: ReadonlyMap<string, Variant>,
  key: KeyObject | undefined,
): Promise<Map<string, Assignment>> {
  const assignments = new Map<string, Assignment>(
    Array.from(variants, ([cluster, variant]) => [cluster, { variant }]),
  );
  const renderer = createRenderer(spec, variantSet(assignments));
  const digests = new Map<string, string>();
  for (const cluster of clusters) {
    const assignment = assignments.get(cluster.name);
    // The hub warns of a value that the template lacks.
    if (!assignment || renderer.obstacle(cluster)) continue;
    const renderKey = renderer.keyOf(cluster);
    if (!digests.has(renderKey)) {
      const rendered = await renderer
        .render(cluster)
        .catch((error: unknown) => Promise.reject(placed(`on ${cluster.name}`, error)));
      digests.set(renderKey, key ? specDigest(rendered) : "");
    }
    const digest = digests.get(renderKey);
    if (!key || !digest) continue;
    assignment.signature = signIntent(key, name, cluster.name, { action: "apply", digest });
    assignment.signedDigest = digest;
  }
  return assignments;
}

function skippedWarnings(skipped: ReadonlyMap<string, string>): string[] {
  const byCause = new Map<string, string[]>();
  for (const [cluster, cause] of skipped) byCause.set(cause, [...(byCause.get(cause) ?? []), cluster]);
  return Array.from(
    byCause,
    ([cause, clusters]) => `not rendered for ${nameSome(clusters.toSorted(), 5)}: ${cause}`,
  );
}

/** Adds a variant for each matching cluster. The spec need not be normalised. Nothing is stored. */
export async function renderWorkSet(
  api: Api,
  request: ApplyWorkSetRequest,
  source: WorkloadSource,
  options: RenderOptions = {},
): Promise<Rendered<ApplyWorkSetRequest>> {
  const { name } = request;
  const { digest, descriptions } = source;
  const given = create(WorkSetSpecSchema, request.spec);
  const spec = await normalizeWorkSetSpec({
    ...given,
    template: completed(given.template, source),
    rendered: create(RenderedFromSchema, {
      ...{ digest, descriptions },
      references: [...new Set(source.references)].sort(),
    }),
  });
  const query = { name, clusterSelector: spec.clusterSelector };
  const found = await renderFor(api, query, templateOf(spec), source, options);
  const assignments = await checkedAssignments(name, spec, found.clusters, found.variants, keyOf(options));
  return {
    request: { ...request, spec, variants: encodeVariants(variantSet(assignments)) },
    renders: found.renders,
    generated: found.generated,
    warnings: [...found.warnings, ...skippedWarnings(found.skipped)],
  };
}
