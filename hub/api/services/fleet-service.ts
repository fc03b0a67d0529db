import { FleetService, type WorkSet, type WorkSetSpec } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import type { WorkSetRecord } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import type { Variants } from "../../../proto/gen/spokework/v1/variant_pb.js";
import { badInput, placed, SpokeworkError } from "../../../shared/base/errors.js";
import { hideSpecSecrets } from "../../../shared/secrets/mask.js";
import { matchesSelector } from "../../../shared/work/selector.js";
import { hideWorkSetSecrets } from "../../../shared/workset/mask-secrets.js";
import { createRenderer, templateOf } from "../../../shared/workset/render.js";
import { admitWrite, teamOfRun } from "../../applysets/admit-write.js";
import { requireCluster } from "../../clusters/register.js";
import { clusterView } from "../../clusters/view.js";
import { applyWorkSet } from "../../fleet/commands/apply.js";
import {
  deleteSetStep,
  pauseSetStep,
  promoteStep,
  resumeSetStep,
  stageName,
} from "../../fleet/commands/delete-pause-promote.js";
import { givenVariants } from "../../fleet/commands/given-variants.js";
import { requireExpectedWorkSet } from "../../fleet/commands/guards.js";
import { labelCluster } from "../../fleet/commands/label-cluster.js";
import { previewWorkSet } from "../../fleet/commands/preview.js";
import { previewCluster } from "../../fleet/commands/preview-cluster.js";
import { normalized } from "../../fleet/commands/validate.js";
import { existing } from "../../fleet/controller/controller.js";
import {
  entryOf,
  generationsOf,
  newestOf,
  revisionAt,
  withRollback,
} from "../../fleet/generations/history.js";
import type { LoadedGeneration } from "../../fleet/generations/render-cache.js";
import { removableBySelector } from "../../fleet/removal/work-removal.js";
import { fleetStatus } from "../../fleet/status/fleet-status.js";
import { inputsOf, isSelected, labelsOf } from "../../index/entries.js";
import {
  type CallContext,
  type Caller,
  maySeeWorkSet,
  type Service,
  service,
  teamOfCaller,
} from "../../model/call-context.js";
import type { Expected } from "../../model/expected.js";
import type { Writer } from "../../model/next-stamp.js";
import { teamFor } from "../../teams/admission.js";
import { keptGeneration } from "../../works/history.js";
import { firstPage, readPageToken } from "../lists/page-tokens.js";
import { watchWorkSets } from "../lists/watch-work-sets.js";
import type { ServiceDeps } from "./deps.js";

export function fleetService({ fleet, liveness, previews, applySets }: ServiceDeps): Service {
  const { state, workSets, renderCache } = fleet;
  const { store, index } = state;

  async function read(name: string): Promise<WorkSetRecord> {
    await store.catchUp();
    return existing(name, workSets.get(name));
  }

  const visibleTo = (caller: Caller): WorkSetRecord[] =>
    workSets.values().filter(({ team }) => maySeeWorkSet(caller, team));

  async function loadGiven(name: string, given: WorkSetSpec, sent?: Variants): Promise<LoadedGeneration> {
    const spec = await normalized(given);
    const variants = await givenVariants(fleet, name, spec, sent);
    return { spec, variants, renderer: createRenderer(spec, variants) };
  }

  /** Writes to a WorkSet that must exist. */
  async function change(
    { name, ...expected }: { name: string } & Expected,
    { caller, recheckTeam }: CallContext,
    step: (record: WorkSetRecord, writer: Writer) => WorkSetRecord | undefined,
  ): Promise<{ workSet?: WorkSet }> {
    await store.catchUp();
    await workSets.update(name, (record) => {
      recheckTeam?.();
      const live = existing(name, record);
      requireExpectedWorkSet(name, live, expected);
      return step(live, { author: caller.name, epoch: store.epoch, now: Date.now() });
    });
    return { workSet: fleet.view(name) };
  }

  return service(FleetService, {
    async applyWorkSet(request, { caller, willWrite, recheckTeam }) {
      const admit = admitWrite(applySets, { kind: "WorkSet", cluster: "", name: request.name }, request);
      const result = await applyWorkSet(
        fleet,
        request,
        { author: caller.name, admit, willWrite },
        (stored) => {
          recheckTeam?.();
          const present = stored && !stored.goneAt ? stored.team : teamOfRun(applySets, request);
          return teamFor(state, caller, request.spec?.team, present);
        },
      );
      return { ...result, workSet: fleet.view(request.name) ?? { name: request.name } };
    },

    async getWorkSet({ name, withSpec, showSecrets, generation }) {
      const record = await read(name);
      const entry = generation
        ? keptGeneration(generationsOf(record), "generation", generation)
        : entryOf(newestOf(record));
      const workSet = fleet.view(name);
      if (!withSpec || !workSet) return { workSet };
      const { spec: stored } = await renderCache.load(entry);
      const template = { ...templateOf(stored), source: entry.source };
      const spec = { ...stored, template, team: record.team || undefined };
      return { workSet: { ...workSet, spec: showSecrets ? spec : hideWorkSetSecrets(spec) } };
    },

    async listWorkSets({ labelSelector, pageSize, pageToken: token }, { caller }) {
      const [after = ""] = readPageToken(token);
      await store.catchUp();
      const rest = visibleTo(caller)
        .filter(
          ({ name, labels, goneAt }) => name > after && !goneAt && matchesSelector(labelSelector, labels),
        )
        .sort((a, b) => (a.name < b.name ? -1 : 1));
      const { page, nextPageToken } = firstPage(rest, pageSize);
      return { workSets: page.flatMap(({ name }) => fleet.view(name) ?? []), nextPageToken };
    },

    watchWorkSets: (request, context) => watchWorkSets(fleet, request, context),
    previewWorkSet: (request, context) => previewWorkSet(fleet, previews, request, context),
    previewCluster: (request, context) => previewCluster(fleet, previews, request, context),
    getWorkSetHistory: async ({ name }) => ({ generations: generationsOf(await read(name)) }),

    deleteWorkSet: (request, context) =>
      change(request, context, (record, writer) => deleteSetStep(record, request, writer)),
    pauseWorkSet: (request, context) =>
      change(request, context, (record, writer) => pauseSetStep(record, request.reason, writer)),
    resumeWorkSet: (request, context) => change(request, context, resumeSetStep),

    async promoteWorkSet(request, context) {
      // Fix the stage now, so that a retried write cannot promote a stage that has begun meanwhile.
      const stage = request.stage || stageName(await read(request.name));
      return {
        stage,
        ...(await change(request, context, (record, writer) => promoteStep(record, stage, writer))),
      };
    },

    async rollbackWorkSet(request, context) {
      const { name, toGeneration, allowRemoval } = request;
      const generations = generationsOf(await read(name));
      const wanted = toGeneration || generations.at(-2)?.generation;
      if (!wanted)
        throw new SpokeworkError("FailedPrecondition", `workset ${name} has no earlier generation`);
      keptGeneration(generations, "toGeneration", wanted);
      return change(request, context, (record, writer) => {
        const revision = revisionAt(record, wanted);
        // "The one before" means something else once another write has come between.
        const moved =
          !toGeneration && entryOf(newestOf(record)).generation !== generations.at(-1)?.generation;
        if (!revision || moved)
          throw new SpokeworkError("Aborted", `workset ${name} has just got a new generation`);
        const removableWorks = removableBySelector(state, record, revision.clusterSelector, allowRemoval);
        return { ...withRollback(record, revision, "", writer), removableWorks };
      });
    },

    async renderWorkSet({ name, cluster: clusterName, spec: given, variants, showSecrets }) {
      await store.catchUp();
      const cluster = requireCluster(state, clusterName);
      // A caller's overrides could copy a stored variant's Secret values to where they are not hidden.
      if (given?.rendered && !variants && !showSecrets)
        throw badInput("spec.rendered needs variants, or --show-secrets");
      const { spec, renderer } = await (given
        ? loadGiven(name, given, variants)
        : renderCache.load(entryOf(newestOf(existing(name, workSets.get(name))))));
      const rendered = await renderer
        .render(inputsOf(cluster, name))
        .catch((error: unknown) => Promise.reject(placed(`workset ${name} on ${clusterName}`, error)));
      const selected = matchesSelector(spec.clusterSelector, labelsOf(cluster));
      return { spec: showSecrets ? rendered : hideSpecSecrets(rendered), selected };
    },

    async labelCluster(request, { caller }) {
      const outcome = await labelCluster(fleet, request, caller.name);
      return { outcome, cluster: clusterView(requireCluster(state, request.cluster), liveness, store.epoch) };
    },

    async getFleetStatus({ clusterSelector }, { caller, mayAccess }) {
      await store.catchUp();
      const clusters = index
        .sortedClusters()
        .filter((each) => isSelected(each, clusterSelector) && mayAccess(each.name));
      const names = visibleTo(caller)
        .map(({ name }) => name)
        .sort();
      const shown = names.filter((name) => !clusterSelector || clusters.some(({ works }) => works.has(name)));
      return {
        ...fleetStatus(clusters, store.epoch, liveness.connected, teamOfCaller(caller)),
        workSets: shown.flatMap((name) => fleet.view(name, true) ?? []),
      };
    },
  });
}
