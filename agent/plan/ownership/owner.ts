import type { LiveObject } from "../../live/live-object.js";
import type { Item } from "../../model/item.js";

/** Whether the work created or adopted this very object. Only the UID proves it, never a label or an annotation. */
export function isOwned({ entry }: Item, live: LiveObject): boolean {
  return entry?.owned === true && entry.uid === live.uid;
}

/** A Spokework manager that no work here knows belongs to one whose state is lost, or to another installation. */
export function isShared({ sharers, entry }: Item, live: LiveObject): boolean {
  return (
    sharers.length > 0 ||
    live.appliers.some(({ manager }) => manager !== entry?.manager && manager.startsWith("spokework/"))
  );
}
