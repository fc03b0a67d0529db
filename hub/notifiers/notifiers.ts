import { create, fromBinary } from "@bufbuild/protobuf";
import { type Timestamp, timestampFromMs } from "@bufbuild/protobuf/wkt";
import type { Event, EventRecord } from "../../proto/gen/spokework/v1/event_pb.js";
import {
  type Notifier,
  type NotifierRecord,
  NotifierRecordSchema,
  NotifierSchema,
  type Receiver,
  ReceiverSchema,
} from "../../proto/gen/spokework/v1/notifier_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import type { EventLog } from "../events/event-log.js";
import { eventView } from "../events/view.js";
import type { HubState } from "../index/hub-state.js";
import type { Table } from "../store/table.js";

export interface Notifiers {
  state: HubState;
  events: EventLog;
  records: Table<NotifierRecord>;
}

/** Call before any garbage collection, which would take the receivers' blobs for unreferenced. */
export function openNotifiers(state: HubState, events: EventLog): Notifiers {
  const records = state.store.table("notifiers", NotifierRecordSchema);
  state.store.blobs.addReferences(() => records.values().map(({ receiverDigest }) => receiverDigest));
  return { state, events, records };
}

export function existingNotifier(name: string, record: NotifierRecord | undefined): NotifierRecord {
  if (!record) throw new SpokeworkError("NotFound", `there is no notifier ${name}`);
  return record;
}

export async function readReceiver(
  { state }: Notifiers,
  { receiverDigest }: NotifierRecord,
): Promise<Receiver> {
  return fromBinary(ReceiverSchema, await state.store.blobs.get(receiverDigest));
}

/** The event as this notifier sends it; undefined if it does not match. */
export function eventFor(
  { state }: Notifiers,
  { spec }: NotifierRecord,
  event: EventRecord,
): Event | undefined {
  const { types, selector, clusterSelector, team } = spec ?? {};
  return eventView(state.index, event, { types, selector, clusterSelector, team });
}

export function notifierView(notifiers: Notifiers, record: NotifierRecord): Notifier {
  const { name, createdAt, spec, destination, error, missed, cursor } = record;
  const timeOf = (ms: bigint): Timestamp | undefined => (ms ? timestampFromMs(Number(ms)) : undefined);
  return create(NotifierSchema, {
    ...{ name, createdAt, spec },
    status: {
      ...{ destination, error, missed },
      pending: notifiers.events.after(cursor).filter((event) => eventFor(notifiers, record, event)).length,
      lastDeliveredAt: timeOf(record.lastDeliveredAt),
      failingSince: timeOf(record.failingSince),
    },
  });
}
