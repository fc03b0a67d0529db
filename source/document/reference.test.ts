import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { type JsonObject, valueAt } from "../../shared/base/json.js";
import { hookAnnotations, marks, optionAnnotations } from "../../shared/work/annotations.js";
import { parseDocuments } from "../manifest/read.js";
import { jsonSchema } from "./json-schema.js";
import { toRequests } from "./requests.js";

const page = readFileSync(new URL("../../docs/documents.md", import.meta.url), "utf8");

test("the reference names every field and annotation", () => {
  const { LabelRequirement: _kubernetes, ...definitions } = jsonSchema().definitions as JsonObject;
  const fields = Object.values(definitions).flatMap((schema) =>
    Object.keys(valueAt(schema, "properties") ?? {}),
  );
  const inCode = new Set(
    page
      .replace(/```.*?```/gs, "")
      .match(/`[^`]+`/g)
      ?.flatMap((code) => [code.slice(1, -1), ...code.split(/\W+/)]),
  );
  const names = [
    ...fields,
    ...Object.values(marks),
    ...Object.values(hookAnnotations),
    ...Object.values(optionAnnotations),
  ];
  expect(names.filter((name) => !inCode.has(name))).toEqual([]);
});

test("the reference's examples are accepted without a warning", async () => {
  const examples = [...page.matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => text).join("---\n");
  const requests = await toRequests(parseDocuments(examples, "documents.md").documents);
  expect(requests).toMatchObject({ works: [{}], clusters: [{}], workSets: [{}], teams: [{}], warnings: [] });
});
