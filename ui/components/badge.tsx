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

export function StateBadge({ state }: { state: State | undefined }): ReactNode {
  return state?.text && <Badge mark={toneMarks[state.tone]}>{state.text.replaceAll(",", ", ")}</Badge>;
}
