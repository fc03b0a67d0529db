import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { PreviewSchema } from "../../proto/gen/spokework/v1/status_pb.js";
import { decodeJson, encodeJson, type JsonObject } from "../../shared/base/json.js";
import type { FieldPath } from "../../source/render/generated-fields.js";
import { markGenerated } from "./mark-generated.js";

function marked(
  kind: string,
  rendered: JsonObject,
  fields: FieldPath[],
  before: JsonObject,
  after: JsonObject,
) {
  const change = {
    resourceMeta: { kind, name: "a", namespace: "shop" },
    before: encodeJson(before),
    after: encodeJson(after),
  };
  const manifest = encodeJson({ apiVersion: "v1", kind, metadata: { name: "a" }, ...rendered });
  const [result] = markGenerated(create(PreviewSchema, { changes: [change] }), [
    { manifest, fields },
  ]).changes;
  return { note: result!.note, after: decodeJson(result!.after) };
}

test("a generated field is marked and named, and the others stay", () => {
  const after = { args: ["new", "x7"] };
  expect(marked("Pod", after, [["args", 1]], { args: ["old", "k2"] }, after)).toEqual({
    note: "generated anew by the chart: .args[1]",
    after: { args: ["new", "(generated)"] },
  });
});

test("a Secret's stringData is found under data, behind its mask", () => {
  const fields = [["stringData", "a"]];
  expect(
    marked(
      "Secret",
      { stringData: { a: "x7" } },
      fields,
      { data: { a: "old mask" } },
      { data: { a: "new mask" } },
    ),
  ).toEqual({
    note: "generated anew by the chart: .data.a",
    after: { data: { a: "(generated)" } },
  });
});

test("a value that is not the generated one is never hidden", () => {
  const after = { args: ["injected", "x7"] };
  expect(marked("Pod", { args: ["x7"] }, [["args", 0]], { args: ["k2"] }, after).after).toEqual(after);
});
