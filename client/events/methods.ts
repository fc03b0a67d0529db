import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { type Event, type EventFilterSchema, EventSchema } from "../../proto/gen/spokework/v1/event_pb.js";
import type { CallOptions } from "../../shared/grpc/connect.js";
import type { Api } from "../calls/api.js";
import { pages } from "../calls/pages.js";
import { follow, type WatchEvent, type WatchOptions, type WatchSource } from "../calls/watch.js";

export type EventQuery = MessageInitShape<typeof EventFilterSchema>;

export interface EventMethods {
  /** Oldest first. */
  list(filter?: EventQuery, options?: CallOptions): AsyncIterable<Event>;
  /** The kept events and then each new one. Each comes once, across restarts of the hub, and none is `removed`. */
  watch(filter?: EventQuery, options?: WatchOptions): AsyncIterable<WatchEvent<Event>>;
}

export function eventMethods({ events }: Api): EventMethods {
  return {
    async *list(filter, options) {
      const fetchPage = (pageToken: string) => events.listEvents({ filter, pageToken }, options);
      for await (const page of pages(fetchPage, options?.signal)) yield* page.events;
    },
    async *watch(filter, options = {}) {
      const source: WatchSource<Event> = {
        async *open() {
          for await (const { event, synced } of events.watchEvents({ filter }, { signal: options.signal }))
            yield { value: event, synced, removed: false };
        },
        keyOf: ({ id }) => id,
        fromKey: (id) => create(EventSchema, { id }),
      };
      const seen = new Set<string>();
      for await (const change of follow(source, options)) {
        if (change.type === "synced") yield change;
        else if (change.type === "removed") seen.delete(change.value.id);
        else if (seen.size < seen.add(change.value.id).size) yield change;
      }
    },
  };
}
