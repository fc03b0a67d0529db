import { expect, test } from "vitest";
import { decodeJson, encodeJson } from "../../shared/base/json.js";
import { mergeRerender } from "./merge-rerender.js";

/** Objects written as `name=value`, with a star where they have generated values. */
function objects(text: string) {
  const words = text.split(" ");
  return {
    manifests: words.map((word) => {
      const [name = "", value = ""] = word.replace("*", "").split("=");
      return encodeJson({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { value } });
    }),
    generated: words.flatMap((word, index) => (word.endsWith("*") ? index : [])),
  };
}

test.each([
  ["takes what has changed or is new", "a=1", "a=2 b=1", "a=2 b=1"],
  ["keeps what the new render lacks", "a=1 b=1", "b=2", "b=2 a=1"],
  ["keeps what is generated anew", "a=1 b=1", "a=2* b=2", "a=1* b=2"],
  ["keeps a checksum that only the first render drew at random", "a=1* b=1", "a=2 b=2", "a=1* b=2"],
  ["adds no second object with a generated name", "job-x=1* b=1", "job-y=1* b=2", "job-x=1* b=2"],
  ["adds a new object with generated values", "a=1*", "a=2* b=1*", "a=1* b=1*"],
  ["ignores a change of order", "a=1 b=1", "b=1 a=1", "a=1 b=1"],
])("a second render of the same input %s", (_name, before, after, expected) => {
  const { manifests, generated } = mergeRerender(objects(before), objects(after));
  const wanted = objects(expected);
  expect([manifests.map(decodeJson), generated]).toEqual([
    wanted.manifests.map(decodeJson),
    wanted.generated,
  ]);
});
