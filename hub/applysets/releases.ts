import type { ChartRelease } from "../../proto/gen/spokework/v1/membership_pb.js";
import type { DocumentName } from "../../shared/work/document-ref.js";
import { hasRelease } from "../model/membership.js";

/** The Helm releases of one work or WorkSet before and after a run. */
export interface ReleaseChange {
  document: DocumentName;
  before: readonly ChartRelease[];
  after: readonly ChartRelease[];
}

const added = ({ before, after }: ReleaseChange): ChartRelease[] =>
  after.filter((each) => !hasRelease(before, each));
const dropped = ({ before, after }: ReleaseChange): ChartRelease[] =>
  before.filter((each) => !hasRelease(after, each));

function mayShareCluster({ document: a }: ReleaseChange, { document: b }: ReleaseChange): boolean {
  return !a.cluster || !b.cluster || a.cluster === b.cluster;
}

/** The documents that give up a release which this one has. */
export function predecessorsOf(taker: ReleaseChange, changes: readonly ReleaseChange[]): DocumentName[] {
  if (taker.after.length === 0) return [];
  return changes
    .filter((other) => other.document.name !== taker.document.name && mayShareCluster(other, taker))
    .filter((other) => dropped(other).some((release) => hasRelease(taker.after, release)))
    .map(({ document }) => document);
}

/** The documents that put a release of another name in the place of this one. */
function renamersOf(
  release: ChartRelease,
  owner: ReleaseChange,
  changes: readonly ReleaseChange[],
): ReleaseChange[] {
  const near = changes.filter((other) => mayShareCluster(other, owner));
  // A WorkSet that adopts the work of its name counts as the same document.
  const inPlace = near.filter(
    (other) =>
      other.document.name === owner.document.name &&
      added(other).length > 0 &&
      !hasRelease(other.after, release),
  );
  if (inPlace.length > 0 || near.some((other) => hasRelease(added(other), release))) return inPlace;
  // A release is named after its document by default, so a renamed or split document renames it by accident.
  const isNewName = (each: ChartRelease): boolean =>
    each.chart === release.chart && !near.some((other) => hasRelease(dropped(other), each));
  return near.filter((other) => added(other).some(isNewName));
}

/**
 * The releases that get another name, by each document that has the old name or the new one. Most charts name every
 * object after the release.
 */
export function renamedReleases(changes: readonly ReleaseChange[]): Map<DocumentName, Set<string>> {
  const renamed = new Map<DocumentName, Set<string>>();
  for (const owner of changes) {
    for (const release of dropped(owner)) {
      const renamers = renamersOf(release, owner, changes);
      for (const { document } of renamers.length > 0 ? [owner, ...renamers] : []) {
        const item = `release ${release.namespace}/${release.name}`;
        renamed.set(document, (renamed.get(document) ?? new Set<string>()).add(item));
      }
    }
  }
  return renamed;
}
