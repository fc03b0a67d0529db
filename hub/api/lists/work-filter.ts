import {
  type Condition,
  type ManifestStatus,
  ResourceErrorSchema,
} from "../../../proto/gen/spokework/v1/status_pb.js";
import type { ConditionFilter, WorkFilter } from "../../../proto/gen/spokework/v1/work_pb.js";
import { badInput } from "../../../shared/base/errors.js";
import { quote, suggest } from "../../../shared/base/suggest.js";
import { findCondition } from "../../../shared/work/condition.js";
import { errorType } from "../../../shared/work/resource-error.js";
import { matchesSelector } from "../../../shared/work/selector.js";
import {
  type ClusterEntry,
  isSelected,
  type StatusSummary,
  type WorkEntry,
  workKey,
} from "../../index/entries.js";
import type { HubState } from "../../index/hub-state.js";
import { statusSummaryOf, summaryCountsOf } from "../../index/status-summary.js";
import { isOutOfTouch, ownerOf, reportStateOf, teamOf } from "../../index/work-state.js";
import { type CallContext, teamOfCaller } from "../../model/call-context.js";
import { readDetails } from "../../reports/details.js";
import { mayHold } from "../../reports/object-names.js";
import { managersOf } from "../../reports/status-record.js";
import { createImageSearch, type ImageSearch } from "./image-search.js";

export interface Matcher {
  cluster(cluster: ClusterEntry): boolean;
  /** Gives a cluster's works by name, without most of those that do not match at the time of this call. */
  candidates(): (cluster: ClusterEntry) => readonly WorkEntry[];
  /** Of a work on a matching cluster. It is a promise only where a bundle or each object's status must be read. */
  work(work: WorkEntry): boolean | Promise<boolean>;
  /** Present if the filter names an image. */
  images: ImageSearch | undefined;
}

const errorTypes = (ResourceErrorSchema.oneofs[0]?.fields ?? []).map(
  ({ localName }) => localName.charAt(0).toUpperCase() + localName.slice(1),
);

function conditionsHold(wanted: readonly ConditionFilter[], conditions: readonly Condition[]): boolean {
  return wanted.every(
    ({ type, status, negate }) =>
      ((findCondition(conditions, type)?.status ?? "Unknown") === status) !== negate,
  );
}

function errorsHold(filter: WorkFilter, types: readonly string[], managers: readonly string[]): boolean {
  if (filter.manager && !managers.includes(filter.manager)) return false;
  return filter.errorTypes.length === 0 || filter.errorTypes.some((type) => types.includes(type));
}

function objectMatches(
  filter: WorkFilter,
  { resourceMeta: meta, conditions, error }: ManifestStatus,
): boolean {
  const { group, kind, namespace, name } = filter.resource ?? {};
  return (
    (!group || group === meta?.group) &&
    (!namespace || namespace === meta?.namespace) &&
    (!name || name === meta?.name) &&
    (!kind || [meta?.kind.toLowerCase(), meta?.resource].includes(kind.toLowerCase())) &&
    conditionsHold(filter.conditions, conditions) &&
    errorsHold(filter, error ? [errorType(error)] : [], managersOf(error))
  );
}

export function createMatcher(
  state: HubState,
  filter: WorkFilter,
  { caller, mayAccess }: Pick<CallContext, "caller" | "mayAccess">,
): Matcher {
  const { epoch, blobs } = state.store;
  for (const type of filter.errorTypes.filter((each) => !errorTypes.includes(each))) {
    throw badInput(`filter.errorTypes: unknown type ${quote(type)}; ${suggest(type, errorTypes)}`);
  }
  const ownTeam = teamOfCaller(caller);
  const asksForErrors = filter.errorTypes.length > 0 || filter.manager !== "";
  const mayHoldResource = filter.resource && mayHold(filter.resource);
  // One work on a thousand clusters mostly has the same objects in the same state, so it is read once.
  const matchesByDigest = new Map<string, boolean>();

  /** With a resource filter, the conditions apply to that object and not to its work. */
  const mayMatch = ({ conditions, hasErrors }: StatusSummary): boolean =>
    (hasErrors || !asksForErrors) &&
    (filter.resource !== undefined || conditionsHold(filter.conditions, conditions));

  async function hasObject({ cluster, name }: WorkEntry, wanted: WorkFilter): Promise<boolean> {
    const reported = state.statuses.get(workKey(cluster.name, name));
    if (!reported) return false;
    const manifests = (await readDetails(blobs, reported)).status?.resourceStatus?.manifests ?? [];
    const matches = manifests.some((manifest) => objectMatches(wanted, manifest));
    if (matchesByDigest.size > 10_000) matchesByDigest.clear();
    if (wanted === filter) matchesByDigest.set(reported.objectsDigest, matches);
    return matches;
  }

  function hasResource(work: WorkEntry): boolean | Promise<boolean> {
    const { reported } = work;
    if (!mayHoldResource) return true;
    if (!reported || !mayHoldResource(reported.objectNames)) return false;
    // While a cluster is out of touch, its objects' conditions count as Unknown.
    if (filter.conditions.length > 0 && isOutOfTouch(work.cluster))
      return conditionsHold(filter.conditions, []) && hasObject(work, { ...filter, conditions: [] });
    return matchesByDigest.get(reported.objectsDigest) ?? hasObject(work, filter);
  }

  const images = filter.image ? createImageSearch(state, filter.image) : undefined;

  return {
    images,
    cluster: (cluster) =>
      (!filter.cluster || filter.cluster === cluster.name) &&
      isSelected(cluster, filter.clusterSelector) &&
      mayAccess(cluster.name),
    candidates() {
      const names = filter.name ? [filter.name] : mayHoldResource && state.index.worksWith(mayHoldResource);
      return (cluster) => {
        if (names && names.length < cluster.works.size)
          return names.map((name) => cluster.works.get(name)).filter((work) => work !== undefined);
        return [...summaryCountsOf(cluster, epoch).keys()].some(mayMatch)
          ? state.index.sortedWorks(cluster)
          : [];
      };
    },
    work(work) {
      const { name, desired, reported } = work;
      const summary = statusSummaryOf(work, epoch);
      if (!summary || !mayMatch(summary) || (filter.name && filter.name !== name)) return false;
      if ((ownTeam && ownTeam !== teamOf(work)) || (filter.team && filter.team !== teamOf(work)))
        return false;
      if (filter.workSet && filter.workSet !== ownerOf(work)) return false;
      if (filter.labelSelector && !matchesSelector(filter.labelSelector, desired?.labels ?? {})) return false;
      if (asksForErrors) {
        if (!reported || !errorsHold(filter, reported.errorTypes, reported.managers)) return false;
        // Those errors were about an earlier generation.
        if (reportStateOf(work, epoch) === "Pending") return false;
      }
      const found = images?.(work);
      if (found instanceof Promise) return found.then(({ length }) => length > 0 && hasResource(work));
      return found?.length !== 0 && hasResource(work);
    },
  };
}
