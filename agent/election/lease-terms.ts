import type { Term } from "../../proto/gen/spokework/v1/term_pb.js";
import { type JsonObject, textAt } from "../../shared/base/json.js";
import { resourceVersionOf } from "../kube/metadata.js";
import { holderOf, renewedAtOf } from "./lease-object.js";

// The Lease lists the processes that have held it. A copy of the cluster has the list only up to the
// moment of the copy, which lets the hub tell a successor from a restored cluster or a clone.

const annotation = "spokework.dev/terms";
const maxTerms = 16;

export type LeaseTerm = Omit<Term, "$typeName">;

/** Oldest first. The last is the holder's, whose state is in the Lease's own fields. */
function termsOf(lease: JsonObject | undefined): LeaseTerm[] {
  const listed = textAt(lease, "metadata", "annotations", annotation).matchAll(
    /^([0-9a-f-]{36}) (\d{1,15}) (released|held)$/gm,
  );
  const terms = [...listed].slice(-maxTerms).map(([, instance = "", at = "", end]) => ({
    instance,
    renewedAt: BigInt(at),
    released: end === "released",
  }));
  const released = holderOf(lease) === "";
  return terms.map((term) =>
    term === terms.at(-1) ? { ...term, renewedAt: renewedAtOf(lease), released } : term,
  );
}

/** The terms once `instance` has taken this Lease. */
export function termsAfterTakeover(lease: JsonObject | undefined, instance: string): LeaseTerm[] {
  const earlier = termsOf(lease).filter((term) => term.instance !== instance);
  return [...earlier, { instance, renewedAt: 0n, released: false }].slice(-maxTerms);
}

export function withTerms(metadata: JsonObject, terms: readonly LeaseTerm[]): JsonObject {
  const lines = terms.map(
    ({ instance, renewedAt, released }) => `${instance} ${renewedAt} ${released ? "released" : "held"}`,
  );
  return {
    ...metadata,
    annotations: { ...(metadata.annotations as JsonObject), [annotation]: lines.join("\n") },
  };
}

/**
 * Whether `found` is an earlier state of the Lease that we hold, which only a restore of etcd brings back. It is not
 * if a former leader has renewed it since the restore, without ever learning of us: that process leads again.
 */
export function isRestoredLease(found: JsonObject, held: JsonObject | undefined): boolean {
  const holder = termsOf(found).at(-1);
  const ours =
    !holder ||
    termsOf(held).some(
      ({ instance, renewedAt }) => instance === holder.instance && holder.renewedAt <= renewedAt,
    );
  return ours && Number(resourceVersionOf(found)) < Number(resourceVersionOf(held));
}
