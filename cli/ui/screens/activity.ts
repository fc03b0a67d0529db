import { isDeepStrictEqual } from "node:util";
import type { Event } from "../../../client/index.js";
import type { ActivityQuery } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { AdminService, type AuditEntry } from "../../../proto/gen/spokework/v1/admin_pb.js";
import { eventTone } from "../../views/event.js";
import type { Screen, ScreenContext } from "./context.js";
import { failFast, polled } from "./feeds.js";
import { stateOf } from "./parts.js";

const rowsShown = 200;

async function* eventScreens(
  { cluster, name }: ActivityQuery,
  { client, signal }: ScreenContext,
): AsyncIterable<Screen> {
  const newest: Event[] = [];
  let synced = false;
  for await (const change of client.events.watch({ cluster, name }, failFast(signal))) {
    if (change.type === "synced") synced = true;
    else if (newest.unshift(change.value) > rowsShown) newest.pop();
    if (!synced) continue;
    const events = newest.map((event) => ({
      event,
      type: stateOf({ text: event.type, tone: eventTone(event.type) }),
    }));
    yield { case: "activity", value: { events } };
  }
}

async function* auditScreens(
  { cluster, name }: ActivityQuery,
  { client, signal }: ScreenContext,
): AsyncIterable<Screen> {
  const admin = client.connection.stub(AdminService);
  let seen: AuditEntry[] | undefined;
  // A search may read the whole log, so it is repeated only when the end of the log has changed.
  for await (const { entries: end } of polled(signal, () =>
    admin.listAuditEntries({ limit: 10 }, { signal }),
  )) {
    if (isDeepStrictEqual(end, seen)) continue;
    seen = end;
    const { entries } = await admin.listAuditEntries({ cluster, name, limit: rowsShown }, { signal });
    yield { case: "activity", value: { audit: entries.toReversed() } };
  }
}

export function activityScreens(query: ActivityQuery, context: ScreenContext): AsyncIterable<Screen> {
  return (query.audit ? auditScreens : eventScreens)(query, context);
}
