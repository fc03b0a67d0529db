import type { DocumentRef } from "../../proto/gen/spokework/v1/apply_set_pb.js";

export type DocumentName = Pick<DocumentRef, "kind" | "cluster" | "name">;

/** Such as `work/web on edge-1`. It is unique in a hub, so it also serves as a key. */
export function documentTitle(document: DocumentName | undefined): string {
  const { kind = "", cluster, name } = document ?? {};
  return kind === "ManifestWork" ? `work/${name} on ${cluster}` : `${kind.toLowerCase()}/${name}`;
}

/** Whether a run stores a document in this state; see DocumentPlan. */
export function isToStore(state: string | undefined): boolean {
  return state === "New" || state === "Changed" || state === "Outdated";
}

/** Whether a member in this state has other content than its document. */
export function isOverridden(state: string): boolean {
  return state === "RolledBack" || state === "TakenOver";
}
