import { age } from "../../client/words/age.js";
import { type Event, EventSchema } from "../../proto/gen/spokework/v1/event_pb.js";
import { statusDocument } from "../../source/document/write.js";
import type { Tone } from "../output/color.js";
import type { View } from "../output/listing.js";
import { isoTime } from "../output/time.js";

const messageCharacters = 100;

export function eventTone(type: string): Tone {
  if (/Failed|Halted|OutOfTouch/.test(type)) return "red";
  return type === "RolloutAwaitingPromotion" ? "yellow" : "green";
}

export const eventView: View<Event> = {
  header: (wide) => ["TIME", "SINCE", "TYPE", ...(wide ? ["ID", "TEAM"] : []), "WHAT"],
  rows({ id, time, since, type, team, summary, reason, message }, wide) {
    const whole = wide || message.length <= messageCharacters;
    const what = [summary, reason, whole ? message : `${message.slice(0, messageCharacters - 1)}…`];
    return [
      [
        ...[isoTime(time), wide ? isoTime(since) : age(since), { text: type, tone: eventTone(type) }],
        ...(wide ? [id, team || "-"] : []),
        what.filter(Boolean).join(": "),
      ],
    ];
  },
  document: (event) => statusDocument(EventSchema, event),
  name: ({ id }) => `event/${id}`,
  title: ({ id }) => `event ${id}`,
};
