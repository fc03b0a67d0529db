import { createContext } from "react";
import type { Viewer } from "../../proto/gen/spokework/ui/v1/view_pb.js";

/** How the tab's one stream is doing. The open screen sets it, and the header and the actions read it. */
export interface LinkState {
  status: "connecting" | "live" | "broken";
  viewer?: Viewer;
}

export const LinkStateContext = createContext<LinkState>({ status: "connecting" });

export const ReportLinkContext = createContext<(state: LinkState) => void>(() => undefined);
