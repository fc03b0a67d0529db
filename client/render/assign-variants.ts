import { createHash, type KeyObject } from "node:crypto";
import pLimit from "p-limit";
import type { Capabilities } from "../../proto/gen/spokework/v1/variant_pb.js";
import { at, placed, SpokeworkError } from "../../shared/base/errors.js";
import { quote } from "../../shared/base/suggest.js";
import { manifestFromBytes } from "../../shared/validation/normalize-manifest.js";
import type { RenderedCluster } from "../../shared/workset/render.js";
import { unsetReferences, valuesDigest } from "../../shared/workset/substitution.js";
import {
  contentDigest,
  manifestDigest,
  selectVariant,
  type Variant,
  type VariantSet,
} from "../../shared/workset/variants.js";
import type {
  RenderResult,
  RenderTarget,
  WantedObject,
  WorkloadSource,
} from "../../shared/workset/workload-source.js";
import { mergeRerender } from "./merge-rerender.js";
import { isSignedBy, signVariant } from "./variant-signature.js";

/** Answers one render's lookups. */
export interface ClusterLookup extends Pick<RenderTarget, "objects"> {
  /** The lookup that this manifest's object was hidden from, because it exists and is not the adopted release's. */
  foreignObjectOf(manifest: Uint8Array): WantedObject | undefined;
}

export interface RenderJob {
  /** Of the work or WorkSet. */
  name: string;
  source: WorkloadSource;
  clusters: readonly RenderedCluster[];
  /** By digest. */
  capabilities: Readonly<Record<string, Capabilities>>;
  /** Earlier renders of the same source, the preferred first. */
  stored: readonly VariantSet[];
  /** The work adopts the source's releases, so `lookup` finds their live objects. */
  adopting: boolean;
  lookupOn(cluster: string): ClusterLookup;
  key?: KeyObject;
  concurrency: number;
  signal?: AbortSignal;
  onProgress?(done: number, total: number): void;
}

export interface AssignedVariants {
  /** By cluster. */
  variants: Map<string, Variant>;
  /** Why each of the other clusters has none. */
  skipped: Map<string, string>;
  /** By cluster: the objects whose values were generated just now. */
  generated: Map<string, Uint8Array[]>;
  renders: number;
  warnings: Set<string>;
}

/** A cluster cannot be rendered for, through no fault of the source. The other clusters are not affected. */
export class ClusterNotRenderable extends SpokeworkError {
  constructor(message: string) {
    super("FailedPrecondition", message);
  }
}

function wouldOverwrite({ kind, namespace, name, release }: WantedObject): Error {
  return new ClusterNotRenderable(
    `the chart would generate new values for ${kind} ${quote(namespace ? `${namespace}/${name}` : name)}, which exists but is not marked as part of ` +
      `the release ${release.name} in ${release.namespace}; correct the release's name or namespace, or give the present values to the chart`,
  );
}

function once<Value>(known: Map<string, Value>, key: string, make: () => Value): Value {
  const value = known.get(key) ?? make();
  known.set(key, value);
  return value;
}

/** Finds each cluster's variant: the stored one where the input is unchanged, else one render for each distinct input. */
export async function assignVariants(job: RenderJob): Promise<AssignedVariants> {
  const { name, source, stored, adopting, key: signingKey } = job;
  const result: AssignedVariants = {
    variants: new Map(),
    skipped: new Map(),
    generated: new Map(),
    renders: 0,
    warnings: new Set(),
  };
  const failure = new AbortController();
  const signal = job.signal ? AbortSignal.any([job.signal, failure.signal]) : failure.signal;
  const limit = pLimit(job.concurrency);
  const inputDigests = new Map<string, Promise<string>>();
  /** By input and capabilities: the first render, which the others wait for in case they can share it. */
  const firstRenders = new Map<string, Promise<RenderResult>>();
  /** By digest. A chart that is rendered for each cluster mostly prints the same objects, such as large CRDs. */
  const distinctManifests = new Map<string, Uint8Array>();
  const signed = new Map<string, Variant>();
  const verified = new Map<Variant, boolean>();

  function isReusable(variant: Variant): boolean {
    if (signingKey && !verified.has(variant)) verified.set(variant, isSignedBy(signingKey, name, variant));
    return verified.get(variant) ?? true;
  }

  const storedShared = new Map(
    stored
      .flatMap(({ shared }) => [...shared.values()].flat())
      .map((variant) => [`${variant.inputDigest} ${variant.capabilitiesDigest}`, variant]),
  );

  async function inputDigestOf(cluster: RenderedCluster): Promise<string> {
    const own = await limit(() => source.inputDigest(cluster));
    return createHash("sha256").update(`${source.digest} ${own}`).digest("hex");
  }

  function render(cluster: RenderedCluster, capabilitiesDigest: string): Promise<RenderResult> {
    return limit(async () => {
      signal.throwIfAborted();
      const lookup = job.lookupOn(cluster.name);
      const answers: Promise<unknown>[] = [];
      const target: RenderTarget = {
        cluster,
        capabilities: job.capabilities[capabilitiesDigest],
        objects(wanted) {
          const answer = lookup.objects(wanted);
          answers.push(answer);
          return answer;
        },
        signal,
      };
      // A source may take a failed lookup for one that found nothing, and generate a new password.
      const rendered = await source.render(target).finally(() => Promise.all(answers));
      result.renders++;
      for (const warning of rendered.warnings) result.warnings.add(warning);
      const manifests = rendered.manifests.map((given, index) => {
        const foreign = rendered.generated.includes(index) && lookup.foreignObjectOf(given);
        if (foreign) throw wouldOverwrite(foreign);
        const { bytes } = at(`rendered object ${index + 1}`, () => manifestFromBytes(given));
        return once(distinctManifests, manifestDigest(bytes), () => bytes);
      });
      return { ...rendered, manifests, perCluster: rendered.perCluster || answers.length > 0 };
    });
  }

  async function renderOrShare(
    cluster: RenderedCluster,
    inputDigest: string,
    capabilitiesDigest: string,
  ): Promise<RenderResult> {
    const input = `${inputDigest} ${capabilitiesDigest}`;
    const shared = storedShared.get(input);
    if (shared && isReusable(shared))
      return { manifests: [...shared.manifests], perCluster: false, generated: [], warnings: [] };
    const first = firstRenders.get(input);
    if (!first) return once(firstRenders, input, () => render(cluster, capabilitiesDigest));
    const other = await first.catch((error: unknown) =>
      error instanceof ClusterNotRenderable ? undefined : Promise.reject(error),
    );
    return other && !other.perCluster ? other : render(cluster, capabilitiesDigest);
  }

  async function variantFor(cluster: RenderedCluster): Promise<Variant> {
    const [unset] = unsetReferences(source.references, cluster);
    if (unset) throw new ClusterNotRenderable(`${unset} is not set`);
    const key = valuesDigest(source.references, cluster);
    const inputDigest = await once(inputDigests, key, () => inputDigestOf(cluster));
    const held = stored
      .map((set) => selectVariant(set, key, cluster)?.variant)
      .find((variant) => variant?.inputDigest === inputDigest && isReusable(variant));
    const capabilitiesDigest = source.usesCapabilities ? cluster.capabilitiesDigest : "";
    const sameCapabilities = !capabilitiesDigest || held?.capabilitiesDigest === capabilitiesDigest;
    // A password that was generated without a look at the release would replace the release's own.
    const missedRelease = adopting && held?.cluster && !held.adopting;
    if (held && sameCapabilities && !missedRelease) return held;
    if (source.usesCapabilities && !capabilitiesDigest)
      throw new ClusterNotRenderable("the agent has not reported the cluster's capabilities");

    const rendered = await renderOrShare(cluster, inputDigest, capabilitiesDigest ?? "");
    const earlier = held && missedRelease ? { manifests: held.manifests } : held;
    const { manifests, generated } = earlier ? mergeRerender(earlier, rendered) : rendered;
    const drawn = rendered.manifests.filter(
      (manifest, index) => rendered.generated.includes(index) && manifests.includes(manifest),
    );
    if (drawn.length > 0) result.generated.set(cluster.name, drawn);
    const own = rendered.perCluster || contentDigest({ manifests }) !== contentDigest(rendered);
    const variant: Variant = {
      ...{ key, inputDigest, manifests, generated, adopting },
      capabilitiesDigest: capabilitiesDigest ?? "",
      cluster: own ? cluster.name : "",
    };
    const id = [key, capabilitiesDigest, variant.cluster].join();
    return signingKey ? once(signed, id, () => signVariant(signingKey, name, variant)) : variant;
  }

  await Promise.all(
    job.clusters.map(async (cluster) => {
      try {
        result.variants.set(cluster.name, await variantFor(cluster));
      } catch (error) {
        if (error instanceof ClusterNotRenderable) result.skipped.set(cluster.name, error.message);
        else failure.abort(placed(`on ${cluster.name}`, error));
      }
      job.onProgress?.(result.variants.size + result.skipped.size, job.clusters.length);
    }),
  );
  // Only now, so that no render is still running when the caller goes on.
  signal.throwIfAborted();
  return result;
}
