import { toBinary } from "@bufbuild/protobuf";
import {
  type GetRenderInputsRequest,
  ReadReleaseRequestSchema,
  RenderService,
} from "../../../proto/gen/spokework/v1/render_pb.js";
import type { Variants } from "../../../proto/gen/spokework/v1/variant_pb.js";
import { SpokeworkError } from "../../../shared/base/errors.js";
import { mayInherit } from "../../../shared/work/team-limits.js";
import type { Assignment } from "../../../shared/workset/variants.js";
import { decodeVariants, encodeVariants, variantSet } from "../../../shared/workset/variants.js";
import { loadCapabilities } from "../../clusters/capabilities.js";
import { requireCluster } from "../../clusters/register.js";
import { entryOf, rolledBackRevision } from "../../fleet/generations/history.js";
import { type ClusterEntry, inputsOf, isSelected, workKey } from "../../index/entries.js";
import { isListed, isNameTaken, reportStateOf, teamOf } from "../../index/work-state.js";
import { maySeeSecrets, maySeeTeam, type Service, service, teamOfCaller } from "../../model/call-context.js";
import { teamFor } from "../../teams/admission.js";
import { limitsOf, mayBeOn } from "../../teams/record.js";
import { historyOf } from "../../works/history.js";
import { loadVariants, unlessLost } from "../../works/stored-variants.js";
import type { ServiceDeps } from "./deps.js";

export function renderService({ state, fleet, previews }: ServiceDeps): Service {
  const { store, index } = state;

  function clustersOf({ cluster, clusterSelector, moreClusters }: GetRenderInputsRequest): ClusterEntry[] {
    const named = new Set(cluster ? [cluster] : moreClusters);
    return index
      .sortedClusters()
      .filter((each) => (named.has(each.name) ? each.record : !cluster && isSelected(each, clusterSelector)));
  }

  async function load(digest: string | undefined): Promise<Variants[]> {
    const variants = digest && (await unlessLost(loadVariants(store.blobs, digest)));
    return variants ? [variants] : [];
  }

  /** Someone else may have rendered a team's WorkSet for clusters that are not the team's. */
  function withinTeam(variants: Variants, team: string): Variants {
    if (!team) return variants;
    const own = [...decodeVariants(variants).assignments].filter(([cluster]) =>
      mayBeOn(state, team, cluster),
    );
    return encodeVariants(variantSet(new Map(own)));
  }

  async function ofWorkSet(
    { name, cluster, sourceDigest }: GetRenderInputsRequest,
    team: string,
  ): Promise<Variants[]> {
    const record = cluster ? undefined : fleet.workSets.get(name);
    if (!record || record.goneAt) return [];
    const revisions = [record.revisions.at(-1), rolledBackRevision(record)];
    const digests = revisions.map((each) =>
      each?.sourceDigest === sourceDigest ? entryOf(each).variantsDigest : "",
    );
    return (await Promise.all(digests.map(load))).flat().map((each) => withinTeam(each, team));
  }

  /** A WorkSet gets these too, so that it can take a work over without generating its values anew. */
  async function ofHandMadeWorks(
    name: string,
    clusters: readonly ClusterEntry[],
    team: string,
  ): Promise<Variants[]> {
    const assignments = new Map<string, Assignment>();
    for (const cluster of clusters.filter((each) => isNameTaken(each, name, store.epoch))) {
      const record = state.works.get(workKey(cluster.name, name));
      if (!mayInherit(team, record?.head?.team ?? "")) continue;
      const newest = historyOf(record, undefined).at(-1);
      for (const variants of await load(newest?.variantsDigest)) {
        const assignment = decodeVariants(variants).assignments.get(cluster.name);
        if (assignment) assignments.set(cluster.name, assignment);
      }
    }
    return assignments.size > 0 ? [encodeVariants(variantSet(assignments))] : [];
  }

  return service(RenderService, {
    async getRenderInputs(request, { caller, mayAccess }) {
      const team = teamOfCaller(caller);
      // Even without its Secrets, a variant's digests would confirm a guess at a password among the chart's values.
      const redacted = !maySeeSecrets(caller);
      await store.catchUp();
      const entries = clustersOf(request).filter(({ name }) => mayAccess(name));
      const clusters = entries.map((cluster) => {
        const work = cluster.works.get(request.name);
        const listed = work !== undefined && isListed(work, store.epoch) && maySeeTeam(caller, teamOf(work));
        const { values, jsonValues } = cluster.record ?? {};
        return {
          ...inputsOf(cluster, request.name),
          spec: { values, jsonValues },
          hasWork: listed && Boolean(work.desired?.digest),
          workIsLost: listed && ["HubBehind", "Unclaimed"].includes(reportStateOf(work, store.epoch)),
        };
      });
      const digests = [...new Set(clusters.flatMap(({ capabilitiesDigest }) => capabilitiesDigest || []))];
      const [capabilities, ...stored] = await Promise.all([
        Promise.all(digests.map(async (digest) => [digest, await loadCapabilities(state, digest)])),
        redacted ? [] : ofWorkSet(request, team),
        redacted ? [] : ofHandMadeWorks(request.name, entries, team),
      ]);
      return { clusters, capabilities: Object.fromEntries(capabilities), stored: stored.flat(), redacted };
    },

    async readRelease(request, { caller, signal }) {
      const { cluster, name } = request;
      await store.catchUp();
      requireCluster(state, cluster);
      // Only a member is held to the limits: anyone else may be about to take the work out of its team.
      const team = teamFor(state, caller, undefined, "");
      const body = toBinary(ReadReleaseRequestSchema, request);
      const question = { name, body, readsRelease: true, team: team && limitsOf(team) };
      const { error, changes } = await previews.preview(cluster, question, signal);
      if (error) throw new SpokeworkError("FailedPrecondition", error.message);
      const objects = changes.map(({ before }) => before).filter(({ length }) => length > 0);
      return { objects, foreign: objects.length < changes.length };
    },
  });
}
