import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { cluster, ocmWork, workSet, workWith } from "./documents.fixture.js";
import { jsonSchema } from "./json-schema.js";

const accepts = new Ajv({ allowUnionTypes: true }).compile(jsonSchema());

test("the committed schema is current; `npx vitest run -u json-schema` writes it", async () => {
  await expect(`${JSON.stringify(jsonSchema(), null, 2)}\n`).toMatchFileSnapshot(
    "../../schemas/spokework.json",
  );
});

test.each([ocmWork, cluster, workSet])("the schema accepts a full $kind", (document) => {
  accepts(document);
  expect(accepts.errors).toBeNull();
});

test.each([
  [workWith({ adopted: true }), "/spec"],
  [workWith({ deleteOption: { propagationPolicy: "Background" } }), "/spec/deleteOption/propagationPolicy"],
  [workWith({ deleteOption: { ttlSecondsAfterFinished: -1 } }), "/spec/deleteOption/ttlSecondsAfterFinished"],
  [
    workWith({ syncWindows: [{ kind: "deny", schedule: "* * * * *", duration: "1 h" }] }),
    "/spec/syncWindows/0/duration",
  ],
  [workWith({ manifestConfigs: [{}] }), "/spec/manifestConfigs/0"],
  [{ ...cluster, spec: { values: [3] } }, "/spec/values"],
])("the schema points at mistake %#", (document, place) => {
  accepts(document);
  expect(accepts.errors?.[0]?.instancePath).toBe(place);
});
