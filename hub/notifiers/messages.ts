import { toJson } from "@bufbuild/protobuf";
import { timestampDate } from "@bufbuild/protobuf/wkt";
import { Webhook } from "standardwebhooks";
import { type Event, EventSchema } from "../../proto/gen/spokework/v1/event_pb.js";

/** A request with a JSON body. */
export interface Message {
  headers: Record<string, string>;
  body: string;
}

/** As Standard Webhooks has it. The id stays the same in each attempt, and the signed time is the attempt's. */
export function webhookMessage(event: Event, secret: string, now: Date): Message {
  const body = JSON.stringify({
    type: event.type,
    timestamp: event.time && timestampDate(event.time),
    data: toJson(EventSchema, event, { alwaysEmitImplicit: true }),
  });
  const headers = {
    "webhook-id": event.id,
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    "webhook-signature": new Webhook(secret).sign(event.id, now, body),
  };
  return { headers, body };
}

/** One line, without the characters that make a mention or a link in Slack. */
function slackLine(text: string): string {
  return text
    .replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, " ")
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;");
}

/** Slack has no escape for `*`, `_` or a backtick, so its markup is turned off for the whole message. */
export function slackMessage({ id, type, summary, reason, message }: Event): Message {
  const lines = [
    `${type}: ${summary}`,
    [reason, message].filter(Boolean).join(": "),
    `Spokework event ${id}`,
  ];
  const text = lines.filter(Boolean).map(slackLine).join("\n");
  const asText = {
    mrkdwn: false,
    parse: "none",
    link_names: false,
    unfurl_links: false,
    unfurl_media: false,
  };
  return { headers: {}, body: JSON.stringify({ text, ...asText }) };
}
