import { create } from "@bufbuild/protobuf";
import { type WorkImage, WorkImageSchema } from "../../../proto/gen/spokework/v1/work_pb.js";
import { badInput } from "../../../shared/base/errors.js";
import { quote } from "../../../shared/base/suggest.js";
import { type WorkEntry, workKey } from "../../index/entries.js";
import type { HubState } from "../../index/hub-state.js";
import { isReady, reportStateOf } from "../../index/work-state.js";
import { historyOf } from "../../works/history.js";
import { matchesImage } from "./image-pattern.js";

/** A work's images that match. It is a promise only where a bundle must be read. */
export type ImageSearch = (work: WorkEntry) => WorkImage[] | Promise<WorkImage[]>;

/** A generation whose pods may run. */
interface Candidate {
  key: string;
  digest: string;
  /** 0 for the newest. */
  earlierGeneration: number;
}

/**
 * The newest generation and, until that is Ready, those back to the last one that was: the old pods run on while a
 * change fails, waits or has not reached its cluster.
 */
function candidatesOf({ works, store }: HubState, work: WorkEntry): Candidate[] {
  const { desired } = work;
  if (!desired) return [];
  const { digest, imagesKey, keptDigests } = desired;
  const newest = digest ? [{ key: imagesKey, digest, earlierGeneration: 0 }] : [];
  const isRolledOut = !desired.deleting && reportStateOf(work, store.epoch) === "Current" && isReady(work);
  if (isRolledOut || keptDigests.every((kept) => kept === digest)) return newest;
  const record = works.get(workKey(work.cluster.name, work.name));
  const earlier = historyOf(record, undefined)
    .filter((each) => each.digest !== digest && each.generation >= (record?.lastReadyGeneration ?? 0))
    .map((each) => ({ key: each.digest, digest: each.digest, earlierGeneration: each.generation }));
  return [...newest, ...earlier.reverse()];
}

export function createImageSearch(state: HubState, pattern: string): ImageSearch {
  if (!/^[\w.:/@+*-]{1,512}$/.test(pattern))
    throw badInput(
      `filter.image: ${quote(pattern)} is not an image such as nginx:1.25*; only * is a wildcard`,
    );
  const { imageLists } = state;
  const matchesByList = new WeakMap<readonly string[], string[]>();

  function matching(list: readonly string[] | undefined): string[] {
    // A work whose bundle is lost may run anything, so it is listed, with an empty image.
    if (!list) return [""];
    const matches = matchesByList.get(list) ?? list.filter((image) => matchesImage(pattern, image));
    matchesByList.set(list, matches);
    return matches;
  }

  /** Each image once, with the newest generation that has it. */
  function found(candidates: Candidate[], lists: (readonly string[] | undefined)[]): WorkImage[] {
    const images: WorkImage[] = [];
    for (const [index, { earlierGeneration }] of candidates.entries()) {
      const fresh = matching(lists[index]).filter((image) => !images.some((each) => each.image === image));
      images.push(...fresh.map((image) => create(WorkImageSchema, { image, earlierGeneration })));
    }
    return images;
  }

  return (work) => {
    const candidates = candidatesOf(state, work);
    const known = candidates.map(({ key }) => imageLists.known(key));
    if (known.every(Boolean)) return found(candidates, known);
    const reads = candidates.map(({ key, digest }, index) => known[index] ?? imageLists.read(key, digest));
    return Promise.all(reads).then((lists) => found(candidates, lists));
  };
}
