import { type Event, EventService } from "../../../proto/gen/spokework/v1/event_pb.js";
import { isExpired } from "../../events/event-log.js";
import { eventView } from "../../events/view.js";
import { type Service, service } from "../../model/call-context.js";
import { createBacklog } from "../lists/backlog.js";
import { pageLimit, pageToken, readPageToken } from "../lists/page-tokens.js";
import type { ServiceDeps } from "./deps.js";

/** With the longest names, a page stays within gRPC's default of 4 MiB. */
const clustersPerPage = 10_000;

export function eventService({ state: { store, index }, events }: ServiceDeps): Service {
  return service(EventService, {
    async listEvents({ filter, pageSize, pageToken: token }, context) {
      const [lastId] = readPageToken(token);
      await store.catchUp();
      const all = events.all();
      const page: Event[] = [];
      let clusters = 0;
      // If the last page's event has been dropped since, so have all before it.
      for (const record of all.slice(all.findIndex(({ id }) => id === lastId) + 1)) {
        const event = isExpired(record, Date.now()) ? undefined : eventView(index, record, filter, context);
        if (!event) continue;
        if (page.length === pageLimit(pageSize) || clusters > clustersPerPage)
          return { events: page, nextPageToken: pageToken(page.at(-1)?.id ?? "") };
        page.push(event);
        clusters += event.clusters.length;
      }
      return { events: page };
    },

    async *watchEvents({ filter }, context) {
      await store.catchUp();
      let cursor = 0n;
      function* unsent(): Iterable<{ event: Event }> {
        for (const record of events.after(cursor)) {
          cursor = record.sequence;
          const event = isExpired(record, Date.now()) ? undefined : eventView(index, record, filter, context);
          if (event) yield { event };
        }
      }
      const backlog = createBacklog<true>(context.signal);
      const stop = events.onAppend(() => backlog.add("appended", true));
      try {
        yield* unsent();
        yield { synced: true };
        for await (const _appended of backlog.drain()) yield* unsent();
      } finally {
        stop();
      }
    },
  });
}
