import { create, fromJsonString, type MessageInitShape, toJsonString } from "@bufbuild/protobuf";
import { use, useEffect, useState, useSyncExternalStore } from "react";
import {
  WatchScreenRequestSchema,
  type WatchScreenResponse,
} from "../../proto/gen/spokework/ui/v1/view_pb.js";
import { followScreen, type Trouble } from "./follow-screen.js";
import { ReportLinkContext } from "./link-state.js";

type Request = NonNullable<MessageInitShape<typeof WatchScreenRequestSchema>["screen"]>;
type Screens = { [Screen in WatchScreenResponse["screen"] as NonNullable<Screen["case"]>]: Screen["value"] };

export interface Feed<Screen> {
  screen?: Screen;
  trouble?: Trouble;
  /** The screen still answers an earlier request, as while someone types a search. */
  pending: boolean;
  /** When the screen was last known to be current. */
  currentAt?: Date;
}

interface Received {
  /** The request that `screen` answers. */
  answers?: string;
  screen?: WatchScreenResponse["screen"];
  trouble?: Trouble;
  currentAt?: Date;
}

function onVisibilityChange(changed: () => void): () => void {
  document.addEventListener("visibilitychange", changed);
  return () => document.removeEventListener("visibilitychange", changed);
}

/** Follows one screen. A hidden tab closes its stream, as a browser opens only six to one server. */
export function useScreen<Name extends keyof Screens>(
  request: Request & { case: Name },
): Feed<Screens[Name]> {
  const json = toJsonString(WatchScreenRequestSchema, create(WatchScreenRequestSchema, { screen: request }));
  const visible = useSyncExternalStore(onVisibilityChange, () => !document.hidden);
  const reportLink = use(ReportLinkContext);
  const [received, setReceived] = useState<Received>({});

  useEffect(() => {
    if (!visible) return;
    const stop = new AbortController();
    void followScreen(fromJsonString(WatchScreenRequestSchema, json), stop.signal, (update) => {
      const { viewer, trouble, screen } = update;
      const status = trouble?.stale ? "broken" : "live";
      const now = status === "live" ? new Date() : undefined;
      reportLink({ viewer, status });
      setReceived((last) => ({
        answers: screen ? json : last.answers,
        // What is gone or forbidden must not come back as the last screen when the link breaks.
        screen: trouble && !trouble.stale ? undefined : (screen ?? last.screen),
        trouble,
        currentAt: now ?? last.currentAt,
      }));
    });
    return () => {
      stop.abort();
      reportLink({ status: "connecting" });
    };
  }, [json, visible, reportLink]);

  const { answers, screen, trouble, currentAt } = received;
  const outdated = answers !== json;
  const shown = screen?.case === request.case && !(trouble && outdated);
  return {
    screen: shown ? (screen.value as Screens[Name]) : undefined,
    trouble,
    pending: outdated && !trouble,
    currentAt,
  };
}
