import { create } from "@bufbuild/protobuf";
import {
  type ApplySetDocument,
  type ApplySetInput,
  type ApplySetRecord,
  type DocumentPlan,
  DocumentPlanSchema,
  DocumentRefSchema,
  type Removal,
} from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { badInput } from "../../shared/base/errors.js";
import { type DocumentName, documentTitle, isToStore } from "../../shared/work/document-ref.js";
import { matchesSelector } from "../../shared/work/selector.js";
import type { Fleet } from "../fleet/controller/controller.js";
import { newestOf } from "../fleet/generations/history.js";
import { mayAdopt } from "../fleet/status/adoption.js";
import { labelsOf } from "../index/entries.js";
import { type Member, releasesOf, stateOf } from "../model/membership.js";
import { checkOwner } from "./admit-write.js";
import { findMember, isWithinTeam, membersOf, type NamedMember } from "./members.js";
import { reasonToHold } from "./prune-rules.js";
import { predecessorsOf, type ReleaseChange, renamedReleases } from "./releases.js";
import {
  removalId,
  removalOf,
  removalsByLabels,
  removalsByReleaseName,
  removalsBySelector,
} from "./removals.js";
import { inputDigestOf, isStoreLost, relationOf } from "./revision.js";

export interface Plan {
  revision: string;
  inputDigest: string;
  /** The store's. */
  epoch: bigint;
  older: boolean;
  unrelated: boolean;
  storeLost: boolean;
  documents: DocumentPlan[];
  /** Here `heldBecause` stays on a removal that is approved. */
  removals: Removal[];
  /** The earlier held prunes that a run without --prune neither carries out nor forgets. */
  stillHeld: Removal[];
  released: DocumentName[];
}

interface Planned {
  document: ApplySetDocument;
  ref: DocumentName;
  member: Member | undefined;
  plan: DocumentPlan;
}

/** What the steps of planning share. They change each document's `plan`. */
interface Planning {
  fleet: Fleet;
  team: string;
  input: ApplySetInput;
  /** The input's documents, by title. */
  planned: ReadonlyMap<string, Planned>;
  /** The members that the input no longer has, also those that are being deleted. */
  absent: readonly NamedMember[];
  /** The removals that earlier runs have listed, by id. */
  earlier: ReadonlyMap<string, Removal>;
}

export function isHeld({ heldBecause, approved }: Removal, allowRemoval: boolean): boolean {
  return heldBecause !== "" && !approved && !allowRemoval;
}

function isPrunable({ fleet, team }: Planning, { document, pinned, deleted }: NamedMember): boolean {
  if (deleted || document.kind === "Cluster" || pinned === "TakenOver" || pinned === "Expired") return false;
  return isWithinTeam(fleet, team, document);
}

function compareDocuments(fleet: Fleet, applySet: string, input: ApplySetInput): Map<string, Planned> {
  const planned = new Map<string, Planned>();
  for (const document of input.documents) {
    const ref = document.ref as DocumentName;
    const title = documentTitle(ref);
    if ((ref.kind === "ManifestWork") !== Boolean(ref.cluster))
      throw badInput(`${title}: a ManifestWork names a cluster, and nothing else does`);
    if (planned.has(title)) throw badInput(`${title} is in the input twice`);
    const member = findMember(fleet, ref);
    checkOwner(ref, member, applySet, input.takeOver);
    const state = stateOf(member, applySet, document.fingerprint, fleet.state.store.epoch);
    planned.set(title, { document, ref, member, plan: create(DocumentPlanSchema, { state }) });
  }
  return planned;
}

function toStore({ planned }: Planning, ...kinds: string[]): Planned[] {
  return [...planned.values()].filter(({ ref, plan }) => kinds.includes(ref.kind) && isToStore(plan.state));
}

/** The labels of the clusters whose documents are stored. */
function newLabels(planning: Planning): Map<string, Record<string, string>> {
  return new Map(toStore(planning, "Cluster").map(({ ref, document }) => [ref.name, document.labels]));
}

function workSetNamed({ planned }: Planning, name: string): Planned | undefined {
  return planned.get(documentTitle({ kind: "WorkSet", cluster: "", name }));
}

/** Notes whom each document takes releases from, and returns the releases that are renamed. */
function followReleases(planning: Planning): Map<DocumentName, Set<string>> {
  const stored = toStore(planning, "ManifestWork", "WorkSet").map(({ ref, member, document, plan }) => ({
    document: ref,
    before: member?.deleted ? [] : releasesOf(member?.membership),
    after: document.fingerprint?.releases ?? [],
    plan,
  }));
  const leaving = (members: readonly NamedMember[]): ReleaseChange[] =>
    members.map((member) => ({
      document: member.document,
      before: releasesOf(member.membership),
      after: [],
    }));
  // A member that was pruned before still has its objects on the clusters that its taker has yet to reach.
  const all = [...leaving(planning.absent), ...stored];
  for (const each of stored)
    each.plan.predecessors = predecessorsOf(each, all).map((document) => create(DocumentRefSchema, document));
  const replaced = planning.absent.filter(
    (member) =>
      isPrunable(planning, member) && (planning.input.prune || workSetNamed(planning, member.document.name)),
  );
  return renamedReleases([...leaving(replaced), ...stored]);
}

/** What storing the documents would remove. A document is held if some of that is not approved. */
async function reviewDocuments(planning: Planning): Promise<Removal[]> {
  const { fleet, input, earlier } = planning;
  const removals: Removal[] = [];
  function review({ plan }: Planned, found: Removal[]): void {
    const own = found.map((each) => ({ ...each, approved: earlier.get(removalId(each))?.approved ?? false }));
    removals.push(...own);
    if (own.some((removal) => isHeld(removal, input.allowRemoval))) plan.state = "Held";
    // A new release name needs no permission to remove works, and must not be taken for one.
    else plan.allowRemoval = own.some(({ cause }) => cause !== "ReleaseName");
  }

  for (const each of toStore(planning, "Cluster")) review(each, await removalsByLabels(fleet, each.document));
  const [labels, renamed] = [newLabels(planning), followReleases(planning)];
  for (const each of toStore(planning, "ManifestWork", "WorkSet")) {
    const bySelector = each.ref.kind === "WorkSet" ? removalsBySelector(fleet, each.document, labels) : [];
    review(each, [...bySelector, ...removalsByReleaseName(each.document, renamed.get(each.ref))]);
  }
  return removals;
}

/**
 * Has each WorkSet adopt the works of its name that it replaces, and returns the other members. A prune would delete
 * the objects first, because the WorkSet cannot write its work while the name is taken.
 */
function withoutAdopted(planning: Planning, missing: readonly NamedMember[]): NamedMember[] {
  const { state, workSets } = planning.fleet;
  const labels = newLabels(planning);
  return missing.filter(({ document: { cluster: clusterName, name } }) => {
    const taker = workSetNamed(planning, name);
    const cluster = state.index.clusters.get(clusterName);
    if (!taker || !cluster) return true;
    if (!matchesSelector(taker.document.clusterSelector, labels.get(clusterName) ?? labelsOf(cluster)))
      return true;
    const record = workSets.get(name);
    if (!record || !mayAdopt(record, cluster, state.store.epoch)) {
      if (taker.plan.state === "Unchanged") taker.plan.state = "Outdated";
      if (isToStore(taker.plan.state)) taker.plan.adopts.push(clusterName);
    }
    return false;
  });
}

/** `members` counts the set's works and WorkSets. With `onlyListed`, an approval has named every prune that may go. */
function planPrunes(planning: Planning, members: number, onlyListed: boolean): Removal[] {
  const { fleet, planned, absent, earlier } = planning;
  const missing = withoutAdopted(
    planning,
    absent.filter((member) => isPrunable(planning, member)),
  );
  const holdsDocument = [...planned.values()].some(({ plan }) => plan.state === "Held");
  return missing.map(({ document, membership }) => {
    const removal = removalOf(document, "Pruned", [], "");
    const before = earlier.get(removalId(removal));
    const workSet = document.kind === "WorkSet" ? fleet.workSets.get(document.name) : undefined;
    const heldBecause = reasonToHold({
      members,
      pruned: missing.length,
      heldBefore: before?.heldBecause,
      unlisted: onlyListed && !before,
      fromBackup: membership.epoch !== fleet.state.store.epoch,
      holdsDocument,
    });
    // Whoever approved the prune may have counted on the held document to take the objects.
    const approved = Boolean(before?.approved) && !holdsDocument;
    return {
      ...removal,
      heldBecause,
      approved,
      clusterSelector: workSet && newestOf(workSet).clusterSelector,
    };
  });
}

/** What a run of this input would do. It reads only memory and blobs. */
export async function planRun(fleet: Fleet, record: ApplySetRecord, input: ApplySetInput): Promise<Plan> {
  const { epoch, digests } = fleet.state.store;
  const inputDigest = inputDigestOf(input);
  const revision = input.revision || `input-${digests.keyed(inputDigest).slice(0, 12)}`;
  const relation = relationOf(record, input);
  const empty: Plan = {
    ...{ revision, inputDigest, epoch, older: false, unrelated: false, storeLost: false },
    ...{ documents: [], removals: [], stillHeld: [], released: [] },
  };
  if (relation === "ancestor") return { ...empty, older: true };

  const hold = record.unrelatedEpoch === epoch ? record.unrelated : undefined;
  const approval = hold?.revision === revision && hold.approvedBy ? hold : undefined;
  // The evidence of a wipe may pass, as when the follower is restarted, and the hold must not.
  const storeLost = hold?.storeLost === true || isStoreLost(fleet.state, record, input);
  const unrelated = (relation === "unrelated" || storeLost) && !approval && !input.allowRemoval;

  const planned = compareDocuments(fleet, record.name, input);
  const members = membersOf(fleet, record.name);
  const absent = members.filter(({ document }) => !planned.has(documentTitle(document)));
  const earlier = new Map(
    [...record.held, ...(approval?.removals ?? [])].map((each) => [removalId(each), each]),
  );
  const planning = { fleet, team: record.team, input, planned, absent, earlier };
  const removals = await reviewDocuments(planning);
  if (input.prune)
    removals.push(
      ...planPrunes(
        planning,
        members.filter((member) => isPrunable(planning, member)).length,
        approval !== undefined,
      ),
    );

  const plan = {
    ...empty,
    unrelated,
    storeLost,
    removals,
    documents: [...planned.values()].map(({ plan }) => plan),
  };
  if (input.prune) {
    const released = absent.filter((member) => !member.deleted && !isPrunable(planning, member));
    return { ...plan, released: released.map(({ document }) => document) };
  }
  const unpruned = new Set(
    absent.filter((member) => isPrunable(planning, member)).map(({ document }) => documentTitle(document)),
  );
  const stillHeld = record.held.filter(
    ({ cause, document }) => cause === "Pruned" && unpruned.has(documentTitle(document)),
  );
  return { ...plan, stillHeld };
}
