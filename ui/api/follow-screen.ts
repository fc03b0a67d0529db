import { Code, ConnectError } from "@connectrpc/connect";
import {
  ProblemKind,
  type Viewer,
  type WatchScreenRequest,
  type WatchScreenResponse,
} from "../../proto/gen/spokework/ui/v1/view_pb.js";
import { view } from "./session.js";

/** The server sends something at least every 5 s. */
const silenceLimitMs = 12_000;
const retryMs = 1000;

/** Why a screen is not live. */
export interface Trouble {
  title: string;
  message: string;
  /** The link is broken, and the last screen still shows the past. Otherwise there is nothing to show. */
  stale: boolean;
}

export interface Update {
  viewer?: Viewer;
  trouble?: Trouble;
  screen?: WatchScreenResponse["screen"];
}

const problems: Record<ProblemKind, Omit<Trouble, "message">> = {
  [ProblemKind.UNSPECIFIED]: { title: "The hub cannot answer", stale: true },
  [ProblemKind.HUB_UNREACHABLE]: { title: "The hub cannot be reached", stale: true },
  [ProblemKind.CREDENTIAL]: { title: "The credential is not accepted", stale: true },
  [ProblemKind.FORBIDDEN]: { title: "Not allowed", stale: false },
  [ProblemKind.NOT_FOUND]: { title: "Not found", stale: false },
  [ProblemKind.INVALID]: { title: "Invalid request", stale: false },
};

function updateOf({ viewer, problem, screen }: WatchScreenResponse): Update {
  const trouble = problem && { ...problems[problem.kind], message: problem.message };
  return { viewer, trouble, screen: screen.case ? screen : undefined };
}

function troubleOf(error: unknown): Trouble {
  const { code, rawMessage } = ConnectError.from(error);
  return code === Code.Unauthenticated
    ? { title: "This browser needs a new link", message: rawMessage, stale: true }
    : {
        title: "spokework ui does not answer",
        message: "If it has ended, start it again and open the link that it prints.",
        stale: true,
      };
}

async function readStream(
  request: WatchScreenRequest,
  stop: AbortSignal,
  onUpdate: (update: Update) => void,
): Promise<void> {
  const silence = new AbortController();
  const startTimer = (): number => setTimeout(() => silence.abort(), silenceLimitMs);
  let timer = startTimer();
  let answered = false;
  try {
    const signal = AbortSignal.any([stop, silence.signal]);
    for await (const response of view.watchScreen(request, { signal })) {
      if (stop.aborted) return;
      clearTimeout(timer);
      timer = startTimer();
      // A heartbeat that comes before the first screen says nothing of what the page still shows.
      answered ||= response.screen.case !== undefined || response.problem !== undefined;
      if (answered) onUpdate(updateOf(response));
    }
  } finally {
    clearTimeout(timer);
  }
}

/** Keeps one stream open until `stop`, and reports each time that it breaks or falls silent. */
export async function followScreen(
  request: WatchScreenRequest,
  stop: AbortSignal,
  onUpdate: (update: Update) => void,
): Promise<void> {
  while (!stop.aborted) {
    const error = await readStream(request, stop, onUpdate).catch((cause: unknown) => cause);
    if (stop.aborted) return;
    onUpdate({ trouble: troubleOf(error) });
    await new Promise((resolve) => setTimeout(resolve, retryMs));
  }
}
