import { type Timestamp, timestampDate } from "@bufbuild/protobuf/wkt";
import { type ReactNode, useSyncExternalStore } from "react";
import { age } from "../../client/words/age.js";

const clock = new EventTarget();
setInterval(() => clock.dispatchEvent(new Event("tick")), 1000);

function onTick(tick: () => void): () => void {
  clock.addEventListener("tick", tick);
  return () => clock.removeEventListener("tick", tick);
}

/** How long ago, kept current. The exact time shows on hover. */
export function Ago({ time }: { time: Timestamp | undefined }): ReactNode {
  const text = useSyncExternalStore(onTick, () => age(time));
  if (!time) return <span className="muted">-</span>;
  const date = timestampDate(time);
  return (
    <time dateTime={date.toISOString()} title={date.toString()}>
      {text} ago
    </time>
  );
}
