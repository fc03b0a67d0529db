import { type ConsumerConfig, type ConsumerInfo, createInbox, type JetStreamManager } from "nats";
import { recordStream } from "./streams.js";

// A consumer reads the copy of the stream on its own server, and NATS picks that server at random. A follower's
// copy can stop, and after a crash NATS 2.9 can number its messages differently from the leader's, for good.
// Writes are checked against the leader's numbers, so only its copy will do.

/** With three servers, all of these miss the leader about once in 3,000 times. */
const tries = { rounds: 5, atOnce: 4 };

const inboxOf = ({ config }: ConsumerInfo): string => config.deliver_subject ?? "";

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

  // One that cannot be deleted expires, as it has no subscriber.
  const discard = (adding: Promise<ConsumerInfo>, kept?: ConsumerInfo): Promise<boolean> =>
    adding.then((each) => each !== kept && consumers.delete(recordStream, each.name)).catch(() => false);

  for (let round = 0; leader && round < tries.rounds; round++) {
    const candidates = Array.from({ length: tries.atOnce }, add);
    const found = await Promise.any(candidates.map(onLeader)).catch(() => undefined);
    const discarded = Promise.all(candidates.map((each) => discard(each, found)));
    if (found) return inboxOf(found);
    await discarded;
    // If none was added at all, NATS is not ready. The first one's error says why.
    await Promise.any(candidates).catch(() => candidates[0]);
  }
  return inboxOf(await add());
}
