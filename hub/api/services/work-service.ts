import { randomUUID } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import type { MemberWrite } from "../../../proto/gen/spokework/v1/membership_pb.js";
import { type WorkSpec, WorkSpecSchema } from "../../../proto/gen/spokework/v1/spec_pb.js";
import type { WorkRecord } from "../../../proto/gen/spokework/v1/store_pb.js";
import type { TeamRecord } from "../../../proto/gen/spokework/v1/team_pb.js";
import { type Generation, type Work, WorkService } from "../../../proto/gen/spokework/v1/work_pb.js";
import { SpokeworkError } from "../../../shared/base/errors.js";
import { hideSpecSecrets } from "../../../shared/secrets/mask.js";
import { normalizeSpec } from "../../../shared/validation/normalize-spec.js";
import { packBundle, unpackBundle } from "../../../shared/work/bundle.js";
import { admitWrite, teamOfRun } from "../../applysets/admit-write.js";
import { requireCluster } from "../../clusters/register.js";
import { refuseCycleOn } from "../../fleet/commands/dependency-cycles.js";
import { presentTeamOf } from "../../index/work-state.js";
import { type CallContext, maySeeSecrets, type Service, service } from "../../model/call-context.js";
import type { Expected } from "../../model/expected.js";
import { withMembership } from "../../model/membership.js";
import { earlyCheck, requireTeamCluster, teamFor } from "../../teams/admission.js";
import { limitsOf } from "../../teams/record.js";
import { contentOf } from "../../works/content.js";
import { requireExpectedWork, requireSyncable, requireUnowned } from "../../works/guards.js";
import { historyOf, keptGeneration, neverStarted } from "../../works/history.js";
import { workMember } from "../../works/member.js";
import { specComparer } from "../../works/same-spec.js";
import { onlySourceDiffers } from "../../works/source.js";
import { type StepInput, stepInputOf } from "../../works/step-input.js";
import { applyStep, deleteStep, pauseStep, syncStep } from "../../works/steps.js";
import { checkedVariants, packVariants } from "../../works/stored-variants.js";
import { noSuchWork, requireWork, workView } from "../../works/view.js";
import { writeWork } from "../../works/write.js";
import { listWorks } from "../lists/list-works.js";
import { resumeToken } from "../lists/page-tokens.js";
import { watchWorks } from "../lists/watch-works.js";
import type { ServiceDeps } from "./deps.js";

interface Target {
  cluster: string;
  name: string;
}

const normalized = (spec: WorkSpec | undefined): Promise<WorkSpec> =>
  normalizeSpec(spec ?? create(WorkSpecSchema));

export function workService({ state, fleet, previews, holds, applySets }: ServiceDeps): Service {
  const { store, index } = state;

  async function view({ cluster, name }: Target): Promise<Work | undefined> {
    const work = index.work(cluster, name);
    return work && workView(state, work);
  }

  function history({ cluster, name }: Target): Generation[] {
    requireWork(state, cluster, name);
    const { record, reported } = stepInputOf(state, { cluster, name, author: "" });
    return historyOf(record, reported);
  }

  /** The team that the work has once the request's spec is applied. */
  function teamAfter(
    request: Target & { spec?: WorkSpec; member?: MemberWrite },
    { caller, recheckTeam }: CallContext,
  ): TeamRecord | undefined {
    const { cluster, name, spec } = request;
    recheckTeam?.();
    const work = requireCluster(state, cluster).works.get(name);
    const present = presentTeamOf(work, store.epoch) ?? teamOfRun(applySets, request);
    const team = teamFor(state, caller, spec?.team, present);
    if (team) requireTeamCluster(state, team.name, cluster);
    return team;
  }

  /** Writes to a work that must exist. */
  async function change(
    { cluster, name, ...expected }: Target & Expected,
    { caller, recheckTeam }: CallContext,
    step: (input: StepInput) => WorkRecord | undefined,
  ): Promise<{ work?: Work }> {
    // The step also reads the status and the cluster, which the compare-and-swap of the work's record does
    // not protect.
    await store.catchUp();
    await writeWork(state, { cluster, name, author: caller.name }, (input) => {
      recheckTeam?.();
      if (!input.listed) throw noSuchWork(cluster, name);
      requireExpectedWork(input, expected);
      return step(input);
    });
    return { work: await view({ cluster, name }) };
  }

  return service(WorkService, {
    async applyWork(request, context) {
      const { caller, willWrite } = context;
      const { cluster, name, labels, annotations, signature } = request;
      const write = { cluster, name, author: caller.name };
      // A spec that is only validated need not be compressed.
      const packed = request.validateOnly ? new Uint8Array() : undefined;
      const reading = normalized(request.spec).then((spec) => contentOf(spec, packed));
      const [content] = await Promise.all([reading, store.catchUp()]);
      const variants = request.variants && packVariants(checkedVariants(request.variants));
      const admit = admitWrite(applySets, { kind: "ManifestWork", cluster, name }, request);
      const checkLimits = earlyCheck(() => request.spec);
      let outcome = "";
      function step(input: StepInput): WorkRecord | undefined {
        const owner = teamAfter(request, context);
        const team = owner?.name ?? "";
        requireUnowned(input);
        checkLimits(owner);
        const admission = admit(workMember(input.record), team);
        outcome = "unchanged";
        if (admission.skip) return undefined;
        requireExpectedWork(input, request);
        refuseCycleOn(
          fleet,
          requireCluster(state, cluster),
          name,
          request.spec,
          request.plannedDependencies,
          team,
        );
        const next = applyStep(input, {
          content,
          labels,
          annotations,
          signature,
          team,
          variantsDigest: variants?.digest,
        });
        if (admission.takesOver || (next && !onlySourceDiffers(input.record, next))) {
          outcome = input.listed ? "configured" : "created";
          willWrite?.();
        }
        const applied = next ?? input.record;
        const record =
          applied && withMembership(applied, admission.membership(applied.head?.generation ?? 0));
        return record === input.record ? undefined : record;
      }
      // A dry run first, so that a refused apply stores no bundle.
      step(stepInputOf(state, write));
      if (!request.validateOnly) {
        const commit = (): Promise<boolean> =>
          store.blobs.keep(content.digest, content.bundle, () => writeWork(state, write, step));
        await (variants ? variants.keep(store.blobs, commit) : commit());
      }
      return { outcome, work: (await view(request)) ?? { cluster, name, digest: content.digest } };
    },

    async getWork(request) {
      await store.catchUp();
      const entry = requireWork(state, request.cluster, request.name);
      const wanted = request.generation
        ? keptGeneration(history(request), "generation", request.generation)
        : undefined;
      const work = await workView(state, entry);
      const digest = wanted?.digest ?? work.digest;
      if (request.showSecrets) work.plainDigest = work.digest;
      if (request.withSpec && digest) {
        const { source } = wanted ?? work;
        const spec = { ...unpackBundle(await store.blobs.get(digest)), source, team: work.team || undefined };
        work.spec = request.showSecrets ? spec : hideSpecSecrets(spec);
      }
      return { work };
    },

    listWorks: (request, context) => listWorks(state, request, context),
    watchWorks: (request, context) => watchWorks(state, request, context),

    async deleteWork(request, context) {
      const before = resumeToken(store, store.position());
      const { work } = await change(request, context, (input) => {
        // The hub cannot sign, so a user may add the signature to a deletion that a WorkSet has begun.
        const countersigned = request.signature && input.record?.head?.tombstone;
        const { tombstone } = input.record?.head ?? {};
        // Nor must a hook that fails on one cluster hold such a deletion for ever.
        const skipsHooks = request.skipHooks && tombstone?.orphan === request.orphan;
        if (!countersigned && !skipsHooks) requireUnowned(input);
        const expired = countersigned?.expired;
        const { orphan, skipHooks, signature } = request;
        return deleteStep(input, { orphan, skipHooks, signature, expired });
      });
      return { work, resumeToken: before };
    },

    pauseWork: (request, context) => change(request, context, (input) => pauseStep(input, request.reason)),
    resumeWork: (request, context) => change(request, context, (input) => pauseStep(input, undefined)),

    async syncWork(request, context) {
      const id = randomUUID();
      const { work } = await change(request, context, (input) => {
        requireSyncable(requireWork(state, request.cluster, request.name), input.epoch, request.rerun);
        return syncStep(input, { ...request, id });
      });
      return { work, syncId: id };
    },

    async getWorkHistory(request) {
      await store.catchUp();
      return { generations: history(request) };
    },

    async rollbackWork(request, context) {
      await store.catchUp();
      const generations = history(request);
      requireUnowned(stepInputOf(state, { ...request, author: "" }));
      const wanted = request.toGeneration || generations.at(-2)?.generation;
      if (!wanted)
        throw new SpokeworkError("FailedPrecondition", `work ${request.name} has no earlier generation`);
      const target = keptGeneration(generations, "toGeneration", wanted);
      const { digest, signature, source, variantsDigest } = target;
      const goesBack = !neverStarted(target);
      const bundle = await store.blobs.get(digest);
      const content = await contentOf(unpackBundle(bundle), bundle);
      return store.blobs.keep(digest, bundle, () =>
        change(request, context, (input) => {
          requireUnowned(input);
          // "The one before" means something else once another write has come between.
          if (!request.toGeneration)
            requireExpectedWork(input, { expectedGeneration: generations.at(-1)?.generation });
          return applyStep(input, {
            content,
            signature,
            rollbackOf: wanted,
            goesBack,
            source,
            variantsDigest,
          });
        }),
      );
    },

    async holdPruning(request, context) {
      await holds.set(request, context);
      return {};
    },

    async previewWork(request, context) {
      const { cluster, name, spec: given, changedOnly } = request;
      const { caller, signal } = context;
      const [spec] = await Promise.all([normalized(given), store.catchUp()]);
      const work = requireCluster(state, cluster).works.get(name);
      const team = teamAfter(request, context);
      const redacted = !maySeeSecrets(caller);
      if (changedOnly && (await specComparer(store, redacted).hasSpec(work, spec))) return {};
      const question = { name, body: await packBundle(spec), redacted, team: team && limitsOf(team) };
      return { preview: await previews.preview(cluster, question, signal) };
    },
  });
}
