import { isDeepStrictEqual } from "node:util";
import type { MessageInitShape } from "@bufbuild/protobuf";
import {
  ProblemKind,
  type ViewerSchema,
  type WatchScreenRequest,
  type WatchScreenResponseSchema,
} from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { sleep } from "../../../shared/base/backoff.js";
import { badInput, type ErrorCode, messageOf, SpokeworkError } from "../../../shared/base/errors.js";
import type { Commands } from "../../output/command-lines.js";
import { activityScreens } from "./activity.js";
import { applySetsScreens } from "./apply-sets.js";
import { clusterScreens, clustersScreens } from "./clusters.js";
import type { Screen, ScreenContext } from "./context.js";
import { latestOf, paced, ticks } from "./feeds.js";
import { fleetScreens } from "./fleet.js";
import type { HubLease, HubLink } from "./hub-link.js";
import { rolloutScreens } from "./rollout.js";
import { workScreens } from "./work.js";
import { worksScreens } from "./works.js";

interface Tab {
  hub: HubLink;
  commands: Commands;
  signal: AbortSignal;
}

/** Once the hub has been tried, it has a problem or a screen. */
interface TabState {
  viewer?: MessageInitShape<typeof ViewerSchema>;
  problem?: { kind: ProblemKind; message: string };
  screen?: Screen;
}

const heartbeatMs = 3000;

const problemKinds: Partial<Record<ErrorCode, ProblemKind>> = {
  Unauthenticated: ProblemKind.CREDENTIAL,
  PermissionDenied: ProblemKind.FORBIDDEN,
  NotFound: ProblemKind.NOT_FOUND,
  InvalidArgument: ProblemKind.INVALID,
};

/** A server that dies in mid-call shows as any of several codes. */
function problemKindOf(error: unknown): ProblemKind {
  if (!(error instanceof SpokeworkError)) return ProblemKind.UNSPECIFIED;
  return problemKinds[error.code] ?? ProblemKind.HUB_UNREACHABLE;
}

/** The hub counts and logs each refusal, so those are tried less often. */
function retryMs(kind: ProblemKind | undefined): number {
  if (kind === undefined) return 100;
  return kind === ProblemKind.NOT_FOUND || kind === ProblemKind.HUB_UNREACHABLE ? 500 : 2000;
}

function screensOf({ screen }: WatchScreenRequest, context: ScreenContext): AsyncIterable<Screen> {
  if (screen.case === "work" || screen.case === "cluster" || screen.case === "rollout") {
    // To a watch, an empty name means everything.
    const { name, cluster } = screen.value;
    if (!name || (screen.case === "work" && !cluster))
      throw badInput(`which ${screen.case}? The address lacks a name`);
  }
  switch (screen.case) {
    case "fleet":
      return fleetScreens(screen.value, context);
    case "works":
      return worksScreens(screen.value, context);
    case "clusters":
      return clustersScreens(screen.value, context);
    case "work":
      return workScreens(screen.value, context);
    case "cluster":
      return clusterScreens(screen.value.name, context);
    case "rollout":
      return rolloutScreens(screen.value.name, context);
    case "applySets":
      return applySetsScreens(context);
    case "activity":
      return activityScreens(screen.value, context);
    default:
      throw badInput("the request names no screen");
  }
}

/** Follows the screen, and starts over after any failure. A problem stands until there is a new screen. */
async function* tabStates(
  request: WatchScreenRequest,
  { hub, commands, signal: closed }: Tab,
): AsyncIterable<TabState> {
  let viewer: TabState["viewer"];
  yield {};
  while (!closed.aborted) {
    const attempt = new AbortController();
    const { signal } = attempt;
    const abort = (): void => attempt.abort();
    closed.addEventListener("abort", abort);
    let lease: HubLease | undefined;
    let failure: unknown;
    try {
      lease = await hub.lease();
      const caller = await lease.caller(signal);
      viewer = { name: caller.name, role: caller.role, team: caller.team, hub: lease.address };
      const screens = screensOf(request, { client: lease.client, caller, commands, signal });
      for await (const [screen] of latestOf(signal, screens, lease.health(signal))) yield { viewer, screen };
    } catch (error) {
      failure = error;
    } finally {
      closed.removeEventListener("abort", abort);
      abort();
      lease?.release(failure);
    }
    const problem = failure ? { kind: problemKindOf(failure), message: messageOf(failure) } : undefined;
    if (problem) yield { viewer, problem };
    await sleep(retryMs(problem?.kind), closed);
  }
}

/** A tab's stream: a message for each change and each heartbeat, with the screen only where it differs. */
export async function* watchScreen(
  request: WatchScreenRequest,
  tab: Tab,
): AsyncIterable<MessageInitShape<typeof WatchScreenResponseSchema>> {
  const ended = new AbortController();
  const signal = AbortSignal.any([tab.signal, ended.signal]);
  let sent: TabState = {};
  let sentBeat = 0;
  try {
    const updates = latestOf(signal, tabStates(request, { ...tab, signal }), ticks(signal, heartbeatMs));
    for await (const [{ viewer, problem, screen }, beat] of paced(signal, updates)) {
      const changed = !isDeepStrictEqual(screen, sent.screen);
      const due =
        changed || beat !== sentBeat || !isDeepStrictEqual([viewer, problem], [sent.viewer, sent.problem]);
      // A problem forgets the screen, so the page gets a whole one with the recovery.
      sent = { viewer, problem, screen };
      sentBeat = beat;
      if (due) yield { viewer, problem, screen: changed ? screen : undefined };
    }
  } finally {
    ended.abort();
  }
}
