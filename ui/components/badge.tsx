import type { ReactNode } from "react";
import { type State, Tone } from "../../proto/gen/spokework/ui/v1/view_pb.js";
import { Mark, type MarkName, toneClass } from "./mark.js";

export function Badge({ mark, children }: { mark: MarkName; children: ReactNode }): ReactNode {
  return (
    <span className={`badge ${toneClass(mark)}`}>
      <Mark name={mark} />
      <span>{children}</span>
    </span>
  );
}

const toneMarks: Record<Tone, MarkName> = {
  [Tone.UNSPECIFIED]: "plain",
  [Tone.GOOD]: "ready",
  [Tone.WAITING]: "waiting",
  [Tone.BAD]: "failed",
};

/** Two kinds of waiting have marks of their own in the counts and the grid, and keep them here. */
function markOf({ tone, text }: State): MarkName {
  if (tone === Tone.WAITING && text.includes("OutOfTouch")) return "outOfTouch";
  if (tone === Tone.WAITING && text.includes("Paused")) return "paused";
  return toneMarks[tone];
}

export const stateToneClass = (state: State | undefined): string =>
  toneClass(state ? markOf(state) : "plain");

export function StateBadge({ state }: { state: State | undefined }): ReactNode {
  return state?.text && <Badge mark={markOf(state)}>{state.text.replaceAll(",", ", ")}</Badge>;
}
