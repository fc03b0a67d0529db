import { expect, test } from "vitest";
import type { JsonObject } from "../../../shared/base/json.js";
import { mergeRenders } from "./merge.js";

const object = (name: string, spec: JsonObject = {}): JsonObject => ({
  kind: "Thing",
  metadata: { name },
  spec,
});
const env = (...pairs: string[]) => ({
  env: pairs.map((pair) => ({ name: pair.split("=")[0]!, value: pair.split("=")[1]! })),
});

test.each<[string, JsonObject[], JsonObject[], JsonObject[], JsonObject[]]>([
  [
    "a field that differs keeps its value, and one that does not is changed",
    [object("a", { sum: "1", size: 2 })],
    [object("a", { sum: "2", size: 2 })],
    [object("a", { sum: "real", size: 1, dropped: true })],
    [object("a", { sum: "real", size: 2 })],
  ],
  [
    "a new field is as in the first render",
    [object("a", { x: 1 })],
    [object("a", { x: 2 })],
    [],
    [object("a", { x: 1 })],
  ],
  [
    "a field that only one render has stays as it was",
    [object("a", { x: 1 })],
    [object("a", { y: 1 })],
    [object("a", { y: 5 })],
    [object("a", { y: 5 })],
  ],
  [
    "an entry of a list is found by its name",
    [object("a", env("NEW=n", "SUM=1"))],
    [object("a", env("NEW=n", "SUM=2"))],
    [object("a", env("SUM=real", "OLD=o"))],
    [object("a", env("NEW=n", "SUM=real"))],
  ],
  [
    "a name that ends in a hash stays",
    [object("db-config"), object("db-111")],
    [object("db-222"), object("db-config")],
    [object("db-real"), object("db-config")],
    [object("db-config"), object("db-real")],
  ],
  [
    "an object that only one render has is neither created nor pruned",
    [object("new"), object("one", { x: 1 })],
    [object("two", { x: 1 })],
    [object("one"), object("two"), object("dropped")],
    [object("one"), object("two")],
  ],
])("%s", (_name, first, second, previous, expected) => {
  expect(mergeRenders(first, second, previous).map(({ merged }) => merged)).toEqual(expected);
});
