import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { type PeerMessage, PeerMessageSchema } from "../../proto/gen/spokework/v1/agent_pb.js";
import { type Preview, PreviewSchema } from "../../proto/gen/spokework/v1/status_pb.js";
import { messageOf, SpokeworkError } from "../../shared/base/errors.js";
import { unpackBundle } from "../../shared/work/bundle.js";
import { hooksOf } from "../../shared/work/hooks.js";
import { resourceError } from "../../shared/work/resource-error.js";
import type { HubState } from "../index/hub-state.js";
import { hooksVersion, withheldCause } from "../index/work-state.js";
import { openPeers } from "./peers.js";
import type { Question } from "./session.js";
import type { Sessions } from "./sessions.js";

export interface Previews {
  /** Asks the cluster's agent, through whichever replica has its session. */
  preview(cluster: string, question: Question, signal: AbortSignal): Promise<Preview>;
}

/** No caller waits longer, so a replica that previews for another gives up then. */
const longestPreviewMs = 10 * 60_000;

const tooOldFor = (caller: "a previewer" | "a team", cluster: string): SpokeworkError =>
  new SpokeworkError(
    "Unavailable",
    `the agent of cluster ${cluster}, or the hub replica that serves it, is too old to answer ${caller}`,
  );

export function openPreviews(state: HubState, sessions: Sessions, key: Uint8Array): Previews {
  const answers = new Map<string, (answer: PeerMessage, body: Uint8Array) => void>();
  const notConnected = (cluster: string): SpokeworkError =>
    new SpokeworkError(
      "Unavailable",
      `the agent of cluster ${cluster} is not connected, and a preview needs it`,
    );

  async function here(cluster: string, question: Question, signal: AbortSignal): Promise<Preview> {
    const session = sessions.of(cluster);
    if (!session) throw notConnected(cluster);
    // An older agent is not even asked: a wrong guess makes it send more requests, and so answer later.
    if (question.redacted && !session.redactsPreviews())
      throw session.redactsPreviews() === undefined
        ? notConnected(cluster)
        : tooOldFor("a previewer", cluster);
    if (question.team && !session.enforcesTeams())
      throw session.enforcesTeams() === undefined ? notConnected(cluster) : tooOldFor("a team", cluster);
    const facts = state.presence.get(cluster)?.facts;
    if (!facts || facts.runsHooks || question.readsRelease) return session.preview(question, signal);
    // Such an agent would show hooks as ordinary objects, and will not be sent this spec.
    const spec = unpackBundle(question.body);
    if (hooksOf(spec).length + spec.dependsOn.length === 0) return session.preview(question, signal);
    const value = { agentVersion: facts.agentVersion, neededVersion: hooksVersion };
    return create(PreviewSchema, {
      error: resourceError(withheldCause("").message, { case: "agentTooOld", value }),
      redacted: question.redacted,
    });
  }

  async function answer(
    { from, id, cluster, name, readsRelease, redacted, team }: PeerMessage,
    body: Uint8Array,
  ): Promise<void> {
    const header = create(PeerMessageSchema, { id, answer: true });
    const preview = await here(
      cluster,
      { name, body, readsRelease, redacted, team },
      AbortSignal.timeout(longestPreviewMs),
    ).catch((error) => {
      header.failure = messageOf(error);
    });
    // If the answer cannot be sent, the other replica's caller is gone too, or will time out.
    await peers
      .send(from, header, preview ? toBinary(PreviewSchema, preview) : new Uint8Array())
      .catch(() => undefined);
  }

  const peers = openPeers(state.store, sessions.replica, key, (message, body) => {
    if (message.answer) answers.get(message.id)?.(message, body);
    else void answer(message, body);
  });

  async function elsewhere(
    replica: string,
    request: PeerMessage,
    bundle: Uint8Array,
    signal: AbortSignal,
  ): Promise<Preview> {
    const outcome = new EventTarget();
    let result: Preview | SpokeworkError | undefined;
    function settle(value: Preview | SpokeworkError): void {
      result ??= value;
      outcome.dispatchEvent(new Event("settled"));
    }
    answers.set(request.id, ({ failure }, body) =>
      settle(failure ? new SpokeworkError("Unavailable", failure) : fromBinary(PreviewSchema, body)),
    );
    const stop = state.presence.onChange((cluster, presence) => {
      if (cluster !== request.cluster || (presence?.replica === replica && !presence.outOfTouch)) return;
      settle(notConnected(cluster));
    });
    try {
      await peers.send(replica, request, bundle).catch(() => settle(notConnected(request.cluster)));
      if (!result) await once(outcome, "settled", { signal });
      if (result instanceof SpokeworkError) throw result;
      return result as Preview;
    } finally {
      answers.delete(request.id);
      stop();
    }
  }

  async function ask(cluster: string, question: Question, signal: AbortSignal): Promise<Preview> {
    const { body, ...header } = question;
    const presence = state.presence.get(cluster);
    if (presence?.outOfTouch) throw notConnected(cluster);
    if (!presence?.replica || presence.replica === sessions.replica) return here(cluster, question, signal);
    const request = create(PeerMessageSchema, {
      ...header,
      from: sessions.replica,
      id: randomUUID(),
      cluster,
    });
    return elsewhere(presence.replica, request, body, signal);
  }

  return {
    async preview(cluster, question, signal) {
      const preview = await ask(cluster, question, signal);
      // During an upgrade of the hub, an older replica passes the question on without those fields.
      if (question.redacted && !preview.redacted) throw tooOldFor("a previewer", cluster);
      if (question.team && preview.team !== question.team.name) throw tooOldFor("a team", cluster);
      return preview;
    },
  };
}
