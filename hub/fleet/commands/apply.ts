import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { create, toBinary } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import type { ApplyWorkSetRequest, WorkSetSpec } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import {
  type WorkSetRecord,
  WorkSetRecordSchema,
  type WorkSetRevision,
  WorkSetRevisionSchema,
} from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import type { WorkSpec } from "../../../proto/gen/spokework/v1/spec_pb.js";
import type { TeamRecord } from "../../../proto/gen/spokework/v1/team_pb.js";
import type { Variants } from "../../../proto/gen/spokework/v1/variant_pb.js";
import { badInput, SpokeworkError } from "../../../shared/base/errors.js";
import { checkSignable } from "../../../shared/workset/normalize.js";
import { createRenderer, templateOf, withVariant } from "../../../shared/workset/render.js";
import type { VariantSet } from "../../../shared/workset/variants.js";
import type { HubState } from "../../index/hub-state.js";
import { isListed, lostWriteTime, ownerOf } from "../../index/work-state.js";
import { type Admit, withMembership } from "../../model/membership.js";
import { earlyCheck } from "../../teams/admission.js";
import { isLaterSource } from "../../works/source.js";
import { packVariants } from "../../works/stored-variants.js";
import type { Fleet } from "../controller/controller.js";
import {
  entryOf,
  newestOf,
  nextSequence,
  replacesUntil,
  rolledBackRevision,
  withRevision,
  withRevisionSource,
  withVariantsDigest,
} from "../generations/history.js";
import { workSetMember } from "../generations/member.js";
import { packSpec, revisionOf } from "../generations/revision-of-spec.js";
import { refuseMovingRelease } from "../removal/moving-release.js";
import { itemsOf, lossesToVariants, refuseLosses } from "../removal/object-removal.js";
import { removableBySelector } from "../removal/work-removal.js";
import { adoptableWorksOf } from "../status/adoption.js";
import { type Comparison, compareWithStored, versionOf } from "./compare-generations.js";
import { refuseCycles } from "./dependency-cycles.js";
import { givenVariants } from "./given-variants.js";
import { requireExpectedWorkSet } from "./guards.js";
import { checkTeamChange } from "./team-change.js";
import { checkSignedSelector, normalized } from "./validate.js";
import { warningsOf } from "./warnings.js";

/** Bounds a revision, because the WorkSet's record holds ten of them and must fit in one NATS message. */
const placementBytes = 32 * 1024;

/** The time of the newest write to the WorkSet's works that an agent holds and the store has lost. */
function newestLostWrite({ index, store: { epoch } }: HubState, name: string): number {
  return index.sortedClusters().reduce((newest, { works }) => {
    const work = works.get(name);
    const ours = work && isListed(work, epoch) && ownerOf(work) === name;
    return ours ? Math.max(newest, lostWriteTime(work, epoch)) : newest;
  }, 0);
}

interface Apply {
  request: ApplyWorkSetRequest;
  revision: WorkSetRevision;
  comparison: Comparison;
  author: string;
  admit: Admit;
  /** The team that the WorkSet has after the apply. Throws if the apply leaves that team's limits. */
  admitTeam(stored: WorkSetRecord | undefined): string;
  willWrite?: () => void;
}

interface Applied {
  /** The record after the apply, which is the stored one if there is nothing to write. */
  record: WorkSetRecord;
  outcome: "created" | "configured" | "unchanged";
  rolledBackGeneration: number;
  lostObjects?: string[];
}

function contentStep(
  state: HubState,
  stored: WorkSetRecord | undefined,
  apply: Apply,
  team: string,
): Applied {
  const { request, revision, comparison, author } = apply;
  const { name, labels, annotations } = request;
  const { epoch } = state.store;
  const { source, variantsDigest } = entryOf(revision);
  const now = Date.now();
  const live = stored?.goneAt ? undefined : stored;
  requireExpectedWorkSet(name, live, request);
  const record =
    live ??
    create(WorkSetRecordSchema, {
      name,
      uid: randomUUID(),
      createdAt: timestampFromMs(now),
      sequence: stored?.sequence,
    });
  const sameMetadata = isDeepStrictEqual(
    [labels, annotations, team],
    [record.labels, record.annotations, record.team],
  );
  // After a restore or a delete, even the same content has something to override.
  const inForce = record.epoch === epoch && !record.tombstone;

  // Another commit that brings the content of a failed generation does not retry it.
  const rolledBack = comparison.equalsRolledBack && inForce && sameMetadata && rolledBackRevision(record);
  if (rolledBack && isLaterSource(source, entryOf(rolledBack))) {
    const sourced = withRevisionSource(record, rolledBack, source);
    return { record: sourced, outcome: "unchanged", rolledBackGeneration: entryOf(rolledBack).generation };
  }

  const removableWorks = removableBySelector(state, record, revision.clusterSelector, request.allowRemoval);
  const adopts = (cluster: string): boolean =>
    request.adopt || request.member?.adopts.includes(cluster) === true;
  const adoptableWorks = adoptableWorksOf(state, { ...record, team }, revision.clusterSelector, adopts);
  const lostUntil = newestLostWrite(state, name);
  const sameSpec = comparison.equalsNewest && inForce && lostUntil <= replacesUntil(newestOf(record));
  let next = sameSpec
    ? withRevisionSource(record, newestOf(record), source)
    : withRevision(record, { ...revision, replacesUntil: BigInt(lostUntil) }, { author, epoch, now });
  if (variantsDigest !== entryOf(newestOf(next)).variantsDigest)
    next = withVariantsDigest(next, variantsDigest);

  const allowedBefore = new Set(record.removableWorks);
  const permitsMore =
    removableWorks.some((uid) => !allowedBefore.has(uid)) ||
    Object.entries(adoptableWorks).some(([cluster, at]) => record.adoptableWorks[cluster] !== at);
  if (sameSpec && sameMetadata && !permitsMore && comparison.served.length === 0)
    return { record: next, outcome: "unchanged", rolledBackGeneration: 0 };
  const sequence = sameSpec ? nextSequence(record, now) : next.sequence;
  const metadataSequence = sameMetadata ? record.metadataSequence : sequence;
  return {
    record: {
      ...next,
      labels,
      annotations,
      team,
      removableWorks,
      adoptableWorks,
      sequence,
      metadataSequence,
    },
    outcome: live ? "configured" : "created",
    rolledBackGeneration: 0,
  };
}

/** It makes no generation, and changes no content that a cluster could get before. */
function variantsOnlyStep(state: HubState, stored: WorkSetRecord | undefined, apply: Apply): Applied {
  const { request, revision, comparison } = apply;
  if (!stored || !comparison.equalsNewest || stored.tombstone || stored.epoch !== state.store.epoch) {
    const message = `these variants do not fit the generation that workset ${request.name} rolls out`;
    throw new SpokeworkError("FailedPrecondition", message);
  }
  if (comparison.served.length === 0)
    return { record: stored, outcome: "unchanged", rolledBackGeneration: 0 };
  const next = withVariantsDigest(stored, entryOf(revision).variantsDigest);
  const record = { ...next, sequence: nextSequence(stored, Date.now()) };
  return { record, outcome: "configured", rolledBackGeneration: 0 };
}

function applyWorkSetStep(state: HubState, stored: WorkSetRecord | undefined, apply: Apply): Applied {
  const team = apply.admitTeam(stored);
  if (apply.request.variantsOnly) return variantsOnlyStep(state, stored, apply);
  const admission = apply.admit(workSetMember(stored), team);
  if (admission.skip && stored) return { record: stored, outcome: "unchanged", rolledBackGeneration: 0 };
  const applied = contentStep(state, stored, apply, team);
  const generation = applied.rolledBackGeneration || entryOf(newestOf(applied.record)).generation;
  return {
    ...applied,
    record: withMembership(applied.record, admission.membership(generation)),
    outcome: admission.takesOver ? "configured" : applied.outcome,
  };
}

function mostObjects(variants: VariantSet | undefined): number {
  const assigned = [...(variants?.assignments.values() ?? [])];
  return assigned.reduce((most, { variant }) => Math.max(most, variant.manifests.length), 0);
}

/** Undefined if another write has changed the WorkSet's generations meanwhile. */
async function tryApply(
  fleet: Fleet,
  spec: WorkSetSpec,
  given: VariantSet | undefined,
  { request, revision: bare, author, admit, admitTeam, willWrite }: Omit<Apply, "comparison">,
): Promise<Applied | undefined> {
  const { state, workSets } = fleet;
  const { blobs } = state.store;
  const stored = workSets.get(request.name);
  const comparison = await compareWithStored(fleet, stored, bare, given);
  const variants = comparison.variants && packVariants(comparison.variants);
  const objects = entryOf(bare).objects + mostObjects(comparison.variants);
  const revision = {
    ...bare,
    generation: { ...entryOf(bare), objects, variantsDigest: variants?.digest ?? "" },
  };
  const apply = { request, revision, comparison, author, admit, admitTeam };

  // A dry run first, so that a refused apply stores no blob.
  let applied: Applied | undefined = applyWorkSetStep(state, stored, apply);
  if (stored && request.variantsOnly) refuseMovingRelease(fleet, stored, comparison.served);
  const listsLosses = request.validateOnly && request.member !== undefined;
  if (stored && comparison.served.length > 0 && (listsLosses || !request.allowRemoval)) {
    const renderer = createRenderer(spec, comparison.variants);
    const losses = await lossesToVariants(state, stored, renderer, comparison.served);
    if (listsLosses) return { ...applied, lostObjects: losses.flatMap(itemsOf) };
    refuseLosses(losses);
  }
  // Comparing variants has shown that the blobs are there. Any other spec is stored again, in case it is lost.
  if (request.validateOnly || (variants && applied.record === stored)) return applied;

  const write = (): Promise<unknown> =>
    workSets.update(request.name, (record) => {
      applied = versionOf(record) === comparison.version ? applyWorkSetStep(state, record, apply) : undefined;
      if (applied && applied.outcome !== "unchanged") willWrite?.();
      return applied?.record === record ? undefined : applied?.record;
    });
  const withVariants = (): Promise<unknown> => (variants ? variants.keep(blobs, write) : write());
  await blobs.keep(entryOf(revision).digest, await packSpec(spec), withVariants);
  return applied;
}

/** What the clusters get, taken together. An override can change any of it, so then only the agents can judge. */
function visibleSpec(spec: WorkSetSpec, variants: Variants | undefined): WorkSpec | undefined {
  return spec.overrides.length > 0 ? undefined : withVariant(templateOf(spec), variants?.manifests ?? []);
}

export async function applyWorkSet(
  fleet: Fleet,
  request: ApplyWorkSetRequest,
  writer: Pick<Apply, "author" | "admit" | "willWrite">,
  chooseTeam: (stored: WorkSetRecord | undefined) => TeamRecord | undefined,
): Promise<Omit<Applied, "record"> & { warnings: string[] }> {
  const { name, signature } = request;
  const spec = await normalized(request.spec);
  if (signature) checkSignable(spec);
  checkSignedSelector(signature, spec.clusterSelector);
  if (signature && spec.rendered && !request.variants)
    throw badInput("to sign a rendered WorkSet, apply the document with workload.from");
  const renderer = createRenderer(spec);
  const revision = revisionOf(spec, renderer.reads, signature);
  if (toBinary(WorkSetRevisionSchema, revision).length > placementBytes) {
    throw badInput("the selector, the rollout and managedNamespaceMetadata are past their limit of 32 KiB");
  }

  await fleet.state.store.catchUp();
  const team = chooseTeam(fleet.workSets.get(name))?.name ?? "";
  refuseCycles(fleet, name, spec.clusterSelector, spec.template, request.plannedDependencies, team);
  const given = await givenVariants(fleet, name, spec, request.variants);
  const checkLimits = earlyCheck(() => visibleSpec(spec, request.variants));
  function admitTeam(stored: WorkSetRecord | undefined): string {
    const chosen = chooseTeam(stored);
    checkLimits(chosen);
    checkTeamChange(fleet.state, stored, request, chosen?.name ?? "");
    return chosen?.name ?? "";
  }
  let applied: Applied | undefined;
  // Each try that fails has lost to another write, so one of the writers always gets on.
  while (!applied) applied = await tryApply(fleet, spec, given, { request, revision, admitTeam, ...writer });

  const { record, outcome, rolledBackGeneration, lostObjects } = applied;
  const warnings = warningsOf(fleet.state, record, spec, renderer);
  if (rolledBackGeneration) {
    const retry = `spokework rollback workset ${name} --to-generation ${rolledBackGeneration}`;
    warnings.push(
      `this is generation ${rolledBackGeneration}, which halted and was rolled back; to try it again: ${retry}`,
    );
  }
  return { outcome, warnings, rolledBackGeneration, lostObjects };
}
