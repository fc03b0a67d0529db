import {
  AckPolicy,
  type ConsumerConfig,
  type ConsumerInfo,
  DeliverPolicy,
  type JetStreamManager,
  nanos,
  type StreamInfo,
} from "nats";

// A consumer reads the copy of the stream on its own server, and NATS picks that server at random. A follower's
// copy can stop, and after a crash NATS 2.9 can number its messages differently from the leader's, for good.
// Writes are checked against the leader's numbers, so only its copy will do.

/** With three servers, all of these miss the leader about once in 3,000 times. */
const tries = { rounds: 5, atOnce: 4 };

export interface Reading {
  stream: string;
  /** The sequence of the first message. */
  from: number;
  /** From `leaderOf`. */
  leader: string | undefined;
  /** Further settings. It is called for each consumer that is tried. */
  settings?(): Partial<ConsumerConfig>;
}

/** The server that leads the stream. Undefined if the stream has one copy. */
export function leaderOf({ cluster, config }: StreamInfo): string | undefined {
  // Without a leader, any member of a NATS cluster answers with what it happens to have.
  if (cluster?.name && !cluster.leader) throw new Error("JetStream has no leader");
  return config.num_replicas > 1 ? cluster?.leader : undefined;
}

/** Adds a consumer on the leader, which expires when unused. Throws if the leader is never picked. */
export async function addLeaderConsumer(
  { consumers }: JetStreamManager,
  { stream, from, leader, settings }: Reading,
): Promise<ConsumerInfo> {
  const add = (): Promise<ConsumerInfo> =>
    consumers.add(stream, {
      deliver_policy: DeliverPolicy.StartSequence,
      opt_start_seq: from,
      ack_policy: AckPolicy.None,
      inactive_threshold: nanos(10_000),
      mem_storage: true,
      num_replicas: 1,
      ...settings?.(),
    });
  const onLeader = async (adding: Promise<ConsumerInfo>): Promise<ConsumerInfo> => {
    const consumer = await adding;
    if (consumer.cluster?.leader !== leader) throw new Error("the consumer is on a follower");
    return consumer;
  };

  // One that cannot be deleted expires.
  const discard = (adding: Promise<ConsumerInfo>, kept?: ConsumerInfo): Promise<boolean> =>
    adding.then((each) => each !== kept && consumers.delete(stream, each.name)).catch(() => false);

  if (!leader) return add();
  for (let round = 0; round < tries.rounds; round++) {
    const candidates = Array.from({ length: tries.atOnce }, add);
    const found = await Promise.any(candidates.map(onLeader)).catch(() => undefined);
    const discarded = Promise.all(candidates.map((each) => discard(each, found)));
    if (found) return found;
    await discarded;
    // If none was added at all, NATS is not ready. The first one's error says why.
    await Promise.any(candidates).catch(() => candidates[0]);
  }
  throw new Error("only a follower's copy can be read");
}
