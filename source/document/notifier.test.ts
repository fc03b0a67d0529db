import { Ajv } from "ajv";
import { expect, test } from "vitest";
import type { JsonObject } from "../../shared/base/json.js";
import { jsonSchema } from "./json-schema.js";
import { toRequests } from "./requests.js";

const secret = `whsec_${Buffer.alloc(32, 1).toString("base64")}`;
const url = "https://example.com/planted";
const document = (spec: JsonObject) => ({
  apiVersion: "spokework.dev/v1",
  kind: "Notifier",
  metadata: { name: "ops" },
  spec,
});
const read = (spec: JsonObject) => toRequests([{ value: document(spec), place: "ops.yaml:1" }]);

test("a Notifier is read, and fits the schema", async () => {
  const spec = { types: ["RolloutHalted"], selector: { matchLabels: { a: "b" } }, webhook: { url, secret } };
  expect((await read(spec)).notifiers).toMatchObject([{ name: "ops", spec }]);
  const accepts = new Ajv({ allowUnionTypes: true }).compile(jsonSchema());
  expect([accepts(document(spec)), accepts(document({ ...spec, types: ["Halted"] }))]).toEqual([true, false]);
});

test.each<[JsonObject, string]>([
  [{}, "needs webhook or slack"],
  [{ webhook: { url, secret }, slack: { url } }, "has both"],
  [{ webhook: { url } }, "spec.webhook.secret is required"],
  [{ webhook: { url, secret: "planted" } }, "webhook.secret must be whsec_"],
  [{ webhook: { url, secret: `whsec_planted ${"a".repeat(40)}` } }, "webhook.secret must be whsec_"],
  [{ slack: { url: "example.com/planted" } }, "slack.url must be a URL"],
  [{ slack: { url: "ftp://example.com/planted" } }, "slack.url must be a URL"],
  [{ slack: { url: `${url}\nHost: other` } }, "slack.url must be a URL"],
  [{ slack: { url: url.padEnd(3000, "d") } }, "longer than 2000"],
  [{ slack: { url: "https://me:planted@example.com" } }, "a user or a password"],
  [{ slack: url }, "spec.slack must be an object"],
  [{ slack: { url }, types: ["RolloutHalt"] }, "did you mean RolloutHalted?"],
])("mistake %# is refused with its place, and without the URL or the secret", async (spec, expected) => {
  const message = await read(spec).then(String, (error: Error) => error.message);
  expect(message).toMatch(/^ops\.yaml:1: /);
  expect(message).toContain(expected);
  expect(message).not.toContain("planted");
});
