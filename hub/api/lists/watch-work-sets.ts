import { createHash } from "node:crypto";
import { type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import {
  type WatchWorkSetsRequest,
  type WatchWorkSetsResponseSchema,
  WorkSetSchema,
} from "../../../proto/gen/spokework/v1/fleet_pb.js";
import { sleep } from "../../../shared/base/backoff.js";
import { matchesSelector } from "../../../shared/work/selector.js";
import type { Fleet } from "../../fleet/controller/controller.js";
import { type CallContext, maySeeTeam } from "../../model/call-context.js";
import { createBacklog } from "./backlog.js";

type Event = MessageInitShape<typeof WatchWorkSetsResponseSchema>;

/** A view takes a pass over the clusters, so a watcher gets only so many a second. */
const intervalMs = 10;

export async function* watchWorkSets(
  fleet: Fleet,
  { name: only, labelSelector }: WatchWorkSetsRequest,
  { caller, signal }: CallContext,
): AsyncIterable<Event> {
  await fleet.state.store.catchUp();
  const shown = new Map<string, string>();

  function* eventsOf(name: string): Iterable<Event> {
    const record = fleet.workSets.get(name);
    const matches =
      record && maySeeTeam(caller, record.team) && matchesSelector(labelSelector, record.labels);
    const workSet = matches ? fleet.view(name) : undefined;
    if (!workSet) {
      if (shown.delete(name)) yield { removed: true, workSet: { name } };
      return;
    }
    const digest = createHash("sha256").update(toBinary(WorkSetSchema, workSet)).digest("base64");
    if (shown.get(name) === digest) return;
    shown.set(name, digest);
    yield { workSet };
  }

  const backlog = createBacklog<string>(signal);
  const stop = fleet.onChange((name) => {
    if (!only || only === name) backlog.add(name, name);
  });
  try {
    for (const name of only ? [only] : fleet.workSets.keys().sort()) yield* eventsOf(name);
    yield { synced: true };
    for await (const name of backlog.drain()) {
      if (signal.aborted) return;
      yield* eventsOf(name);
      await sleep(intervalMs, signal);
    }
  } finally {
    stop();
  }
}
