import { createHmac } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { EventSchema } from "../../proto/gen/spokework/v1/event_pb.js";
import { NotifierSpecSchema } from "../../proto/gen/spokework/v1/notifier_pb.js";
import { ruleOf } from "../../shared/validation/proto-options.js";
import { eventTypes } from "../../shared/work/event-types.js";
import { slackMessage, webhookMessage } from "./messages.js";

const event = create(EventSchema, {
  id: "evt_1",
  type: "WorkFailed",
  summary: "work web failed on a",
  reason: "<@U1>",
  message: "<!channel> *now* &lt; <https://example.com|here>\nWorkRecovered: é",
});

test("a webhook's signature covers its id, its time and its body", () => {
  const key = Buffer.alloc(32, 7);
  const { headers, body } = webhookMessage(event, `whsec_${key.toString("base64")}`, new Date(5999));
  const mac = createHmac("sha256", key).update(`evt_1.5.${body}`).digest("base64");
  expect(headers).toEqual({
    "webhook-id": "evt_1",
    "webhook-timestamp": "5",
    "webhook-signature": `v1,${mac}`,
  });
});

test("a cluster's text makes no mention, link, markup or line of its own in Slack", () => {
  const { text, ...options } = JSON.parse(slackMessage(event).body);
  expect(text.split("\n")).toEqual([
    "WorkFailed: work web failed on a",
    "&lt;@U1&gt;: &lt;!channel&gt; *now* &amp;lt; &lt;https://example.com|here&gt; WorkRecovered: é",
    "Spokework event evt_1",
  ]);
  expect(options).toMatchObject({ mrkdwn: false, parse: "none", link_names: false, unfurl_links: false });
});

test("a notifier can choose every type of event", () => {
  expect(ruleOf(NotifierSpecSchema.field.types).in).toEqual(eventTypes);
});
