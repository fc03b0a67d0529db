import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { fromBinary } from "@bufbuild/protobuf";
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import { type WorkSetSpec, WorkSetSpecSchema } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import type { Signature } from "../../../proto/gen/spokework/v1/head_pb.js";
import type { WorkSpec } from "../../../proto/gen/spokework/v1/spec_pb.js";
import type { Generation } from "../../../proto/gen/spokework/v1/work_pb.js";
import { hasCode } from "../../../shared/base/errors.js";
import {
  createRenderer,
  type RenderedCluster,
  type Renderer,
  type RenderObstacle,
  templateOf,
  withVariant,
} from "../../../shared/workset/render.js";
import { decodeVariants, type VariantSet } from "../../../shared/workset/variants.js";
import { idleExpiry } from "../../model/idle-expiry.js";
import type { Blobs } from "../../store/blobs.js";
import { type Content, contentOf } from "../../works/content.js";
import { loadVariants } from "../../works/stored-variants.js";
import { possibleIds } from "./object-ids.js";

/** A generation's blobs. */
type Stored = Pick<Generation, "digest" | "variantsDigest">;

export interface LoadedGeneration {
  spec: WorkSetSpec;
  variants: VariantSet | undefined;
  renderer: Renderer;
}

/** What to write to a cluster's work. */
export interface RenderedWork {
  content: Content;
  signature: Signature | undefined;
  /** What its variant was rendered with. */
  capabilitiesDigest: string;
}

/** The stored specs and variants of WorkSets, and what they render to. */
export interface RenderCache {
  load(generation: Stored): Promise<LoadedGeneration>;
  /** The ids of the objects that the cluster would get. If it does not render, of those that it may get. */
  objectIds(generation: Stored, cluster: RenderedCluster): Promise<ReadonlySet<string>>;
  /** What the cluster would get; undefined if it does not render. */
  rendered(generation: Stored, cluster: RenderedCluster): Promise<Content | undefined>;
  /** Runs `commit` with the cluster's bundle in the store, or returns why the cluster cannot have the generation. */
  withRendered(
    generation: Generation,
    cluster: RenderedCluster,
    commit: (work: RenderedWork) => Promise<unknown>,
  ): Promise<RenderObstacle | undefined>;
}

const notSigned: RenderObstacle = {
  reason: "RenderPending",
  message: "its variant is not signed for it; apply the WorkSet again with --sign",
};

interface Rendered {
  content: Content;
  /**
   * Other clusters wait for this commit. Until a record refers to the bundle, each of them would upload it
   * again.
   */
  firstCommit?: Promise<unknown>;
}

const cacheBytes = 64 * 1024 * 1024;

export function createRenderCache(blobs: Blobs): RenderCache {
  // Rendering is CPU-bound and holds a whole parsed template in memory, so more at once would not help.
  const limit = pLimit(2);
  // A fetch that is evicted while it runs must still answer those who wait for it.
  const bounds = { maxSize: cacheBytes, ignoreFetchAbort: true, ...idleExpiry };

  const generations = new LRUCache<string, LoadedGeneration & { bytes: number }, Stored>({
    ...bounds,
    // Room for a spec and its variants, both at their limits.
    maxSize: 2 * cacheBytes,
    sizeCalculation: ({ bytes }) => bytes + 4096,
    async fetchMethod(_key, _stale, { context: { digest, variantsDigest } }) {
      const encoded = await promisify(gunzip)(await blobs.get(digest));
      const spec = fromBinary(WorkSetSpecSchema, new Uint8Array(encoded));
      const message = variantsDigest ? await loadVariants(blobs, variantsDigest) : undefined;
      const variants = message && decodeVariants(message);
      const bytes = (message?.manifests ?? []).reduce((sum, { length }) => sum + length, encoded.length);
      return { spec, variants, renderer: createRenderer(spec, variants), bytes };
    },
  });
  const load = (generation: Stored): Promise<LoadedGeneration> =>
    generations.forceFetch(`${generation.digest} ${generation.variantsDigest}`, { context: generation });

  const results = new LRUCache<string, Rendered | Error, { renderer: Renderer; cluster: RenderedCluster }>({
    ...bounds,
    // A small result of zlib is a view of a 16 KiB buffer.
    sizeCalculation: (result, key) =>
      key.length + ("content" in result ? result.content.bundle.buffer.byteLength : 1024),
    fetchMethod: (_key, _stale, { context: { renderer, cluster } }) =>
      limit(() =>
        renderer.render(cluster).then(
          async (spec) => ({ content: await contentOf(spec) }),
          (error: Error) => (hasCode(error, "InvalidArgument") ? error : Promise.reject(error)),
        ),
      ),
  });
  const ids = new LRUCache<string, Set<string>, { loaded: LoadedGeneration; cluster: RenderedCluster }>({
    ...bounds,
    sizeCalculation: ({ size }, key) => key.length + 128 * size,
    async fetchMethod(_key, _stale, { context: { loaded, cluster } }) {
      const rendered = await limit(() => loaded.renderer.render(cluster)).catch((error: unknown) =>
        hasCode(error, "InvalidArgument") ? withEveryVariant(loaded) : Promise.reject(error),
      );
      return possibleIds(rendered);
    },
  });

  async function render(generation: Stored, cluster: RenderedCluster): Promise<Rendered | Error> {
    const { renderer } = await load(generation);
    const key = `${generation.digest} ${renderer.keyOf(cluster)}`;
    return results.forceFetch(key, { context: { renderer, cluster } });
  }

  return {
    load,
    async objectIds(generation, cluster) {
      const loaded = await load(generation);
      const key = `${generation.digest} ${generation.variantsDigest} ${loaded.renderer.keyOf(cluster)}`;
      return ids.forceFetch(key, { context: { loaded, cluster } });
    },
    async rendered(generation, cluster) {
      const result = await render(generation, cluster);
      return result instanceof Error ? undefined : result.content;
    },
    async withRendered(generation, cluster, commit) {
      const { renderer } = await load(generation);
      const result = await render(generation, cluster);
      if (result instanceof Error)
        return renderer.obstacle(cluster) ?? { reason: "RenderFailed", message: result.message };
      const { content } = result;
      const assignment = renderer.assignment(cluster);
      if (generation.signature && assignment && assignment.signedDigest !== content.digest) return notSigned;
      const work = {
        content,
        signature: generation.signature && (assignment ?? generation).signature,
        capabilitiesDigest: assignment?.variant.capabilitiesDigest ?? "",
      };
      if (result.firstCommit) await result.firstCommit;
      const committed = blobs.keep(content.digest, content.bundle, () => commit(work));
      result.firstCommit ??= committed.catch(() => undefined);
      await committed;
      return undefined;
    },
  };
}

/** A cluster that waits for its variant will probably get objects that the other clusters have. */
function withEveryVariant({ spec, variants }: LoadedGeneration): WorkSpec {
  const assigned = [...(variants?.assignments.values() ?? [])];
  return withVariant(templateOf(spec), [...new Set(assigned.flatMap(({ variant }) => variant.manifests))]);
}
