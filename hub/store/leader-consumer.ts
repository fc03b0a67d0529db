import type { ConsumerConfig, ConsumerInfo, JetStreamManager } from "nats";
import { createInbox } from "nats";
import { recordStream } from "./streams.js";

// A consumer reads the copy of the stream on its own server, and NATS picks that server at random. A follower's
// copy can stop, and after a crash NATS 2.9 can number its messages differently from the leader's, for good.
// Writes are checked against the leader's numbers, so only its copy will do.

/** With three servers, all of these miss the leader about once in 3,000 times. */
const tries = { rounds: 5, atOnce: 4 };

/**
 * Adds a push consumer of the record stream on the server `leader`, or on any server if that is undefined or never
 * picked. Returns the subject that it delivers to, which it starts doing once that has a subscriber.
 */
export async function addLeaderConsumer(
  { consumers }: JetStreamManager,
  config: Partial<ConsumerConfig>,
  leader: string | undefined,
): Promise<string> {
  const add = (): Promise<ConsumerInfo> =>
    consumers.add(recordStream, { ...config, deliver_subject: createInbox() });
  const onLeader = async (adding: Promise<ConsumerInfo>): Promise<ConsumerInfo> => {
    const consumer = await adding;
    if (consumer.cluster?.leader !== leader) throw new Error("the consumer is on a follower");
    return consumer;
  };

  let chosen: ConsumerInfo | undefined;
  for (let round = 0; leader && !chosen && round < tries.rounds; round++) {
    const candidates = Array.from({ length: tries.atOnce }, add);
    const found = await Promise.any(candidates.map(onLeader)).catch(() => undefined);
    // One that cannot be deleted expires, as it has no subscriber.
    for (const candidate of candidates)
      candidate
        .then((each) => each !== found && consumers.delete(recordStream, each.name))
        .catch(() => false);
    // If none was added at all, NATS is not ready, and more rounds would only delay the caller's next try.
    if (!found) await Promise.any(candidates).catch(() => candidates[0]);
    chosen = found;
  }
  return (chosen ?? (await add())).config.deliver_subject ?? "";
}
