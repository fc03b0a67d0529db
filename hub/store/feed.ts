import { createInbox, type Msg, nanos } from "nats";
import { sleep } from "../../shared/base/backoff.js";
import { messageOf } from "../../shared/base/errors.js";
import { ignoringRefusal, refusals } from "./failure.js";
import { addLeaderConsumer } from "./leader-consumer.js";
import { recordStream, type StoreContext } from "./streams.js";

export interface FeedMessage {
  subject: string;
  sequence: number;
  /** By the clock of NATS, in milliseconds. */
  time: number;
  data: Uint8Array;
}

interface FeedHandler {
  /** Throws unless the stream answers and is still the same one. */
  check(): Promise<unknown>;
  /** The server that led the stream at the last check. Undefined if the stream has one copy. */
  leader(): string | undefined;
  /** Called for each message and each heartbeat. */
  heard(): void;
  receive(message: FeedMessage): void;
  /** Whether, since the last call, a record that the stream has did not arrive, though heartbeats may have. */
  stalled(): boolean;
  /** Called when the stream no longer holds the history that was received. */
  diverged(cause: string): void;
}

/**
 * Removal markers stay in the stream for twice this long, so a replica that was away for less has missed
 * none.
 */
export const longestAbsenceMs = 3_600_000;

const heartbeatMs = 1000;
const checkpointCount = 64;

/** The reply subject is $JS.ACK.[domain.account.]stream.consumer.count.sequence.delivery.nanoseconds... */
function positionOf({ reply = "" }: Msg): { sequence: number; deliverySequence: number; time: number } {
  const tokens = reply.split(".");
  const at = tokens.length === 9 ? 5 : 7;
  const time = Number(tokens[at + 2]) / 1e6;
  return { sequence: Number(tokens[at]), deliverySequence: Number(tokens[at + 1]), time };
}

/**
 * Follows the record stream in order until the signal aborts. The client's own ordered consumer would carry
 * on across a store that was rolled back, so each new consumer here first proves that history is unchanged.
 */
export async function followRecords(context: StoreContext, handler: FeedHandler): Promise<void> {
  const { nats, manager, log } = context;
  const { signal } = context.ended;
  /** The last message of each of the subjects that were written last, oldest first. */
  const checkpoints = new Map<string, Omit<FeedMessage, "data">>();
  let position = 0;
  let heardAt = Date.now();

  /** The newest received message that is still there; all after it must have been overwritten since. */
  async function commonSequence(): Promise<number | undefined> {
    for (const { subject, sequence, time } of [...checkpoints.values()].reverse()) {
      const last = await manager.streams
        .getMessage(recordStream, { last_by_subj: subject })
        .catch(ignoringRefusal(refusals.noMessage));
      if (last?.seq === sequence && Math.abs(last.time.getTime() - time) <= 1) return sequence;
      if (!last || last.seq <= position) return undefined;
    }
    return checkpoints.size < checkpointCount ? 0 : undefined;
  }

  async function consume(after: number): Promise<void> {
    let count = 0;
    let quietBeats = 0;
    const leader = handler.leader();
    const { config } = await addLeaderConsumer(manager, {
      stream: recordStream,
      from: after + 1,
      leader,
      // It starts to deliver once this subject has a subscriber.
      settings: () => ({
        deliver_subject: createInbox(),
        description: context.replica,
        flow_control: true,
        idle_heartbeat: nanos(heartbeatMs),
      }),
    });
    const interrupt = (): void => subscription.unsubscribe();

    function receive(message: Msg): void {
      quietBeats = 0;
      heardAt = Date.now();
      handler.heard();
      // Headers are parsed when they are asked for, and only an empty message can be a control message.
      if (message.data.length === 0 && message.headers?.code) {
        // Flow control wants an answer. A heartbeat repeats an unanswered request, and counts what was sent.
        const answerTo = message.reply || message.headers.get("Nats-Consumer-Stalled");
        if (answerTo) nats.connection.publish(answerTo);
        if (Number(message.headers.get("Nats-Last-Consumer")) > count) interrupt();
        return;
      }
      const { sequence, deliverySequence, time } = positionOf(message);
      if (deliverySequence !== ++count) interrupt();
      else if (sequence <= position) handler.diverged("it was rolled back");
      else {
        const checkpoint = { subject: message.subject, sequence, time };
        checkpoints.delete(checkpoint.subject);
        checkpoints.set(checkpoint.subject, checkpoint);
        if (checkpoints.size > checkpointCount) checkpoints.delete(checkpoints.keys().next().value ?? "");
        position = sequence;
        handler.receive({ subject: checkpoint.subject, sequence, time, data: message.data });
      }
    }

    const subscription = nats.connection.subscribe(config.deliver_subject ?? "", {
      callback(error, message) {
        try {
          if (!error && !subscription.isClosed()) receive(message);
        } catch (failure) {
          // Thrown into the client's parser, it would drop the messages behind this one.
          handler.diverged(`a record cannot be taken in: ${messageOf(failure)}`);
        }
      },
    });
    const watchdog = setInterval(() => {
      if (handler.stalled() || ++quietBeats > 3 || handler.leader() !== leader) interrupt();
      // To learn of a new leader. A failure that lasts is logged when the consumer is made again.
      else if (leader) handler.check().catch(() => undefined);
    }, heartbeatMs);
    const stopListening = nats.onChange(interrupt);
    signal.addEventListener("abort", interrupt);
    try {
      if (!signal.aborted) await subscription.closed;
    } finally {
      interrupt();
      clearInterval(watchdog);
      stopListening();
      signal.removeEventListener("abort", interrupt);
    }
  }

  while (!signal.aborted) {
    try {
      if (!nats.error()) {
        await handler.check();
        const after = await commonSequence();
        if (after === undefined) handler.diverged("its newest records are not the ones that this hub saw");
        else if (Date.now() - heardAt > longestAbsenceMs) handler.diverged("this hub was away for too long");
        else await consume(after);
      }
    } catch (error) {
      if (!signal.aborted) log.warn({ cause: messageOf(error) }, "cannot follow the store");
      await sleep(400, signal);
    }
    await sleep(100, signal);
  }
}
