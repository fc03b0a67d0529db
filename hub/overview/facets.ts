import { create } from "@bufbuild/protobuf";
import { type Facet, FacetSchema } from "../../proto/gen/spokework/v1/overview_pb.js";

const fields = ["state", "condition", "error", "label", "team", "image"] as const;
const valuesShown = 20;

/** The values under which one work or cluster is counted, each as a search would name it. */
export type FacetValues = Record<(typeof fields)[number], readonly string[]>;

export const noValues: readonly string[] = [];

export interface FacetCounts {
  /** `change` is negative to take the values out again. */
  add(values: FacetValues, change: number): void;
  /** The most common values of each field that has any. */
  list(): Facet[];
}

export function labelValues(labels: Readonly<Record<string, string>>): string[] {
  return Object.entries(labels).map(([key, value]) => `${key}=${value}`);
}

export function countFacets(): FacetCounts {
  const counters = fields.map((field) => ({ field, counts: new Map<string, number>() }));
  // Many works share one object of values, so they are added up before the values are gone through.
  const pending = new Map<FacetValues, number>();

  function flush(): void {
    for (const [values, change] of pending) {
      for (const { field, counts } of counters) {
        for (const value of values[field]) {
          const count = (counts.get(value) ?? 0) + change;
          if (count === 0) counts.delete(value);
          else counts.set(value, count);
        }
      }
    }
    pending.clear();
  }

  return {
    add(values, change) {
      pending.set(values, (pending.get(values) ?? 0) + change);
      if (pending.size > 2000) flush();
    },
    list() {
      flush();
      return counters
        .filter(({ counts }) => counts.size > 0)
        .map(({ field, counts }) => {
          const common = [...counts].sort((a, b) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1));
          const values = common.slice(0, valuesShown).map(([value, count]) => ({ value, count }));
          return create(FacetSchema, { field, values });
        });
    },
  };
}
