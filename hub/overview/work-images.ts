import type { WorkEntry } from "../index/entries.js";
import { noValues } from "./facets.js";
import type { Watch } from "./query.js";

/**
 * Gives the images of a work's newest generation without waiting. If that takes a bundle, it gives none, reads the
 * bundle in the background, and then calls `onRead` with the work.
 */
export function imageReader(
  { state: { imageLists }, signal }: Watch,
  onRead: (work: WorkEntry) => void,
): (work: WorkEntry) => readonly string[] {
  const waiting = new Map<string, { digest: string; works: Set<WorkEntry> }>();
  const unreadable = new Set<string>();

  async function readAll(): Promise<void> {
    for (const [key, { digest, works }] of waiting) {
      if (signal.aborted) return;
      // Another watch may have read it meanwhile. A bundle that cannot be read only leaves a gap in one facet.
      const images = imageLists.known(key) ?? (await imageLists.read(key, digest).catch(() => undefined));
      waiting.delete(key);
      if (images) for (const work of works) onRead(work);
      else unreadable.add(key);
    }
  }

  return (work) => {
    if (!work.desired?.digest) return noValues;
    const { imagesKey, digest } = work.desired;
    const known = imageLists.known(imagesKey);
    if (known || unreadable.has(imagesKey)) return known ?? noValues;
    const idle = waiting.size === 0;
    const entry = waiting.get(imagesKey) ?? { digest, works: new Set() };
    entry.works.add(work);
    waiting.set(imagesKey, entry);
    if (idle) void readAll();
    return noValues;
  };
}
