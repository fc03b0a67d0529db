import { type ReactNode, use } from "react";
import type { Action } from "../../proto/gen/spokework/ui/v1/view_pb.js";
import { LinkStateContext } from "../api/link-state.js";
import { AskContext } from "./action-host.js";

/** Works only while the screen is live, so that nobody acts on the past. */
export function ActionButton({ action, className }: { action: Action; className?: string }): ReactNode {
  const ask = use(AskContext);
  const { status } = use(LinkStateContext);
  return (
    <button type="button" className={className} disabled={status !== "live"} onClick={() => ask(action)}>
      {action.label}
    </button>
  );
}

export function ActionButtons({ actions = [] }: { actions: readonly Action[] | undefined }): ReactNode {
  return actions.map((action) => <ActionButton key={action.label} action={action} />);
}
