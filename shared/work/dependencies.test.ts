import { expect, test } from "vitest";
import { dependencyPath, dependentsFirst } from "./dependencies.js";

/** "ab bc" says that a depends on b, and b on c. */
const graph = (edges: string) => (work: string) =>
  edges.split(" ").flatMap(([from, to]) => (from === work && to ? to : []));

test.each([
  ["aa", "aa"],
  ["ab bc ca", "abca"],
  ["ab bc ca ac", "aca"],
  ["ab ac bd cd", undefined],
  ["ab bc cb", undefined],
])("the cycle through a in %j is %s", (edges, path) => {
  expect(dependencyPath("a", "a", graph(edges))?.join("")).toBe(path);
});

test.each([
  ["", "abc"],
  ["cb ba", "cba"],
  ["ca", "cab"],
  ["ab ba", "bac"],
])("with %j, works are deleted in the order %s", (edges, order) => {
  expect(dependentsFirst([..."abc"], graph(edges)).join("")).toBe(order);
});
