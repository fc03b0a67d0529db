import { addCount } from "../model/counts.js";

/**
 * Finds the names of the works that may hold an object. It counts the works of each name by their `objectNames`,
 * which a work on a thousand clusters mostly has only one of.
 */
export interface ObjectIndex {
  /** Undefined stands for a work without a report. */
  replace(work: string, before: string | undefined, after: string | undefined): void;
  /** Sorted. */
  worksWith(mayHold: (objectNames: string) => boolean): string[];
}

export function createObjectIndex(): ObjectIndex {
  const byWork = new Map<string, Map<string, number>>();
  return {
    replace(work, before, after) {
      if (before === after) return;
      const counts = byWork.get(work) ?? new Map<string, number>();
      if (before !== undefined) addCount(counts, before, -1);
      if (after !== undefined) addCount(counts, after, 1);
      if (counts.size > 0) byWork.set(work, counts);
      else byWork.delete(work);
    },
    worksWith(mayHold) {
      const found: string[] = [];
      for (const [work, counts] of byWork) if ([...counts.keys()].some(mayHold)) found.push(work);
      return found.sort();
    },
  };
}
