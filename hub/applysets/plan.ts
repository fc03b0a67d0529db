import { create } from "@bufbuild/protobuf";
import {
  type ApplySetDocument,
  type ApplySetInput,
  type ApplySetRecord,
  type DocumentPlan,
  DocumentPlanSchema,
  type Removal,
} from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { badInput } from "../../shared/base/errors.js";
import { type DocumentName, documentTitle, isToStore } from "../../shared/work/document-ref.js";
import { matchesSelector } from "../../shared/work/selector.js";
import type { Fleet } from "../fleet/controller/controller.js";
import { newestOf } from "../fleet/generations/history.js";
import { mayAdopt } from "../fleet/status/adoption.js";
import { labelsOf } from "../index/entries.js";
import { type Member, stateOf } from "../model/membership.js";
import { checkOwner } from "./admit-write.js";
import { findMember, isWithinTeam, membersOf, type NamedMember } from "./members.js";
import { mayShareCluster, reasonToHold } from "./prune-rules.js";
import {
  hasRelease,
  releasesOf,
  removalId,
  removalOf,
  removalsByLabels,
  removalsByReleaseName,
  removalsBySelector,
} from "./removals.js";
import { inputDigestOf, relationOf } from "./revision.js";

export interface Plan {
  revision: string;
  inputDigest: string;
  older: boolean;
  unrelated: boolean;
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

export function isHeld({ heldBecause, approved }: Removal, allowRemoval: boolean): boolean {
  return heldBecause !== "" && !approved && !allowRemoval;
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

function predecessorOf({ document, ref }: Planned, absent: readonly NamedMember[]): DocumentName | undefined {
  const found = absent.filter(
    (member) =>
      mayShareCluster(member.document, ref) &&
      releasesOf(document).some((release) => hasRelease(releasesOf(member.membership), release)),
  );
  return (found.find(({ deleted }) => !deleted) ?? found[0])?.document;
}

/**
 * Has each WorkSet adopt the works of its name that it replaces, and returns the other members. A prune would delete
 * the objects first, because the WorkSet cannot write its work while the name is taken.
 */
function withoutAdopted(
  { state, workSets }: Fleet,
  missing: readonly NamedMember[],
  planned: ReadonlyMap<string, Planned>,
  relabelled: ReadonlyMap<string, Record<string, string>>,
): NamedMember[] {
  return missing.filter(({ document: { cluster: clusterName, name } }) => {
    const taker = planned.get(documentTitle({ kind: "WorkSet", cluster: "", name }));
    const cluster = state.index.clusters.get(clusterName);
    if (!taker || !cluster) return true;
    if (!matchesSelector(taker.document.clusterSelector, relabelled.get(clusterName) ?? labelsOf(cluster)))
      return true;
    const record = workSets.get(name);
    if (!record || !mayAdopt(record, cluster, state.store.epoch)) {
      if (taker.plan.state === "Unchanged") taker.plan.state = "Outdated";
      if (isToStore(taker.plan.state)) taker.plan.adopts.push(clusterName);
    }
    return false;
  });
}

/** What a run of this input would do. It reads only memory and blobs. */
export async function planRun(fleet: Fleet, record: ApplySetRecord, input: ApplySetInput): Promise<Plan> {
  const { epoch, digests } = fleet.state.store;
  const inputDigest = inputDigestOf(input);
  const revision = input.revision || `input-${digests.keyed(inputDigest).slice(0, 12)}`;
  const relation = relationOf(record, input);
  const nothing = { revision, inputDigest, documents: [], removals: [], stillHeld: [], released: [] };
  if (relation === "ancestor") return { ...nothing, older: true, unrelated: false };
  const ofUnrelated = record.unrelated?.revision === revision ? record.unrelated : undefined;
  const unrelated = relation === "unrelated" && !ofUnrelated?.approvedBy && !input.allowRemoval;

  const earlier = new Map(
    [...record.held, ...(ofUnrelated?.approvedBy ? ofUnrelated.removals : [])].map((each) => [
      removalId(each),
      each,
    ]),
  );
  const withApproval = (removal: Removal): Removal => ({
    ...removal,
    approved: earlier.get(removalId(removal))?.approved ?? false,
  });
  const planned = compareDocuments(fleet, record.name, input);
  const toStore = (...kinds: string[]): Planned[] =>
    [...planned.values()].filter(({ ref, plan }) => kinds.includes(ref.kind) && isToStore(plan.state));
  const removals: Removal[] = [];
  function review({ plan }: Planned, found: Removal[]): void {
    const own = found.map(withApproval);
    removals.push(...own);
    if (own.some((removal) => isHeld(removal, input.allowRemoval))) plan.state = "Held";
    // A new release name needs no permission to remove works, and must not be taken for one.
    else plan.allowRemoval = own.some(({ cause }) => cause !== "ReleaseName");
  }

  for (const each of toStore("Cluster")) review(each, await removalsByLabels(fleet, each.document));
  const relabelled = new Map(toStore("Cluster").map(({ ref, document }) => [ref.name, document.labels]));
  for (const each of toStore("ManifestWork", "WorkSet")) {
    const bySelector =
      each.ref.kind === "WorkSet" ? removalsBySelector(fleet, each.document, relabelled) : [];
    review(each, [...bySelector, ...removalsByReleaseName(each.document, each.member)]);
  }

  const members = membersOf(fleet, record.name);
  const isAbsent = ({ document }: NamedMember): boolean => !planned.has(documentTitle(document));
  const isPrunable = ({ document, pinned, deleted }: NamedMember): boolean =>
    !deleted &&
    document.kind !== "Cluster" &&
    pinned !== "TakenOver" &&
    pinned !== "Expired" &&
    isWithinTeam(fleet, record.team, document);
  const absent = members.filter(isAbsent);
  const prunable = members.filter(isPrunable);
  const missing = input.prune ? withoutAdopted(fleet, prunable.filter(isAbsent), planned, relabelled) : [];
  for (const each of toStore("ManifestWork", "WorkSet")) {
    const { predecessor } = create(DocumentPlanSchema, { predecessor: predecessorOf(each, absent) });
    each.plan.predecessor = predecessor;
  }

  const all = [...planned.values()];
  const facts = {
    members: prunable.length,
    pruned: missing.length,
    documents: input.documents,
    newDocuments: all.filter(({ plan }) => plan.state === "New").map(({ document }) => document),
    holdsDocument: all.some(({ plan }) => plan.state === "Held"),
    epoch,
  };
  for (const member of missing) {
    const removal = removalOf(member.document, "Pruned", [], "");
    const heldBefore = earlier.get(removalId(removal))?.heldBecause;
    const workSet = member.document.kind === "WorkSet" ? fleet.workSets.get(member.document.name) : undefined;
    removals.push({
      ...withApproval(removal),
      heldBecause: reasonToHold({ ...facts, member, heldBefore }),
      clusterSelector: workSet && newestOf(workSet).clusterSelector,
    });
  }
  const unpruned = new Set(
    input.prune ? [] : prunable.filter(isAbsent).map(({ document }) => documentTitle(document)),
  );
  const released = input.prune ? absent.filter((member) => !member.deleted && !isPrunable(member)) : [];
  return {
    ...nothing,
    older: false,
    unrelated,
    documents: all.map(({ plan }) => plan),
    removals,
    stillHeld: record.held.filter(
      ({ cause, document }) => cause === "Pruned" && unpruned.has(documentTitle(document)),
    ),
    released: released.map(({ document }) => document),
  };
}
