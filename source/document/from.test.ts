import { Ajv } from "ajv";
import { expect, it } from "vitest";
import type { Json } from "../../shared/base/json.js";
import { fromSchema, readFrom } from "./from.js";

const fitsSchema = new Ajv({ strict: false }).compile(fromSchema);

it("reads every form, as the schema does", () => {
  const valuesFiles = ["a.yaml", { path: "${{ cluster.name }}.yaml", optional: true }];
  const helm = {
    chart: "c",
    repo: "https://r",
    version: "1",
    valuesFiles,
    values: { a: null },
    set: ["a="],
    skipCrds: true,
  };
  const from: Json = [{ path: "m" }, { kustomize: "o", allowDecryptedOutsideSecrets: true }, { helm }];
  expect(readFrom(from, "from")).toEqual(from);
  expect(fitsSchema(from)).toBe(true);
});

it("takes null for absent", () => {
  expect(readFrom([{ path: null, helm: { chart: "c", values: null } }], "from")).toEqual([
    { helm: { chart: "c" } },
  ]);
});

it.each<[Json, string]>([
  [{}, "from must be a list"],
  [[], "from is empty"],
  [[{}], "from[0] needs exactly one of path, kustomize, helm"],
  [[null], "from[0] needs exactly one of"],
  [[{ path: "a", kustomize: "b" }], "from[0] needs exactly one of"],
  [[{ path: "" }], "from[0].path is empty"],
  [[{ helm: "c" }], "from[0].helm must be an object"],
  [[{ helm: {} }], "from[0].helm.chart is required"],
  [[{ helm: { chart: "c", valueFiles: [] } }], "did you mean valuesFiles?"],
  [[{ helm: { chart: "c", version: 1.1 } }], "version must be a string, not a number; put it in quotes"],
  [[{ helm: { chart: "c", values: "a: b" } }], "values must be an object"],
  [[{ helm: { chart: "c", valuesFiles: [{ optional: true }] } }], "valuesFiles[0].path is required"],
  [[{ helm: { chart: "c", set: ["a"] } }], "set[0] must be KEY=VALUE"],
])("refuses %j, as the schema does", (from, message) => {
  expect(() => readFrom(from, "from")).toThrow(message);
  expect(fitsSchema(from)).toBe(false);
});

it("refuses a malformed placeholder, and quotes none from values", () => {
  expect(() => readFrom([{ path: "${{ cluster.nam }}" }], "from")).toThrow(
    'bad placeholder "${{ cluster.nam }}"',
  );
  expect(() => readFrom([{ helm: { chart: "c", values: { a: "${{word" } } }], "from")).toThrow(
    "bad placeholder; write",
  );
});
