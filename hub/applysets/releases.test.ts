import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { ChartReleaseSchema } from "../../proto/gen/spokework/v1/membership_pb.js";
import { predecessorsOf, type ReleaseChange, renamedReleases } from "./releases.js";

/** `web@a: shop > store db/sql` is the work web on a. A release is of the chart `shop` unless it names another. */
function change(text: string): ReleaseChange {
  const [, name = "", cluster = "", before = "", after = ""] = /^(\w+)@?(\w*):(.*)>(.*)$/.exec(text) ?? [];
  const releases = (list: string) =>
    (list.match(/\S+/g) ?? []).map((each) => {
      const [release, chart = "shop"] = each.split("/");
      return create(ChartReleaseSchema, { name: release, namespace: "store", chart });
    });
  const document = { kind: cluster ? "ManifestWork" : "WorkSet", cluster, name };
  return { document, before: releases(before), after: releases(after) };
}

test.each<[string, string[], string[]]>([
  ["a release that is renamed in place", ["web@a: old > new"], ["web"]],
  ["another chart under another name", ["web@a: old > new/blog"], ["web"]],
  ["a release that is only dropped", ["web@a: one two > one"], []],
  ["a renamed document that keeps its release", ["old@a: old >", "new@a: > old"], []],
  ["a renamed document whose release is renamed too", ["old@a: old >", "new@a: > new"], ["old", "new"]],
  ["a work whose chart a new WorkSet has under another name", ["old@a: old >", "new: > new"], ["old", "new"]],
  ["a work that a WorkSet adopts with its release", ["web@a: shop >", "web: > shop"], []],
  ["a work that a WorkSet adopts under another release", ["web@a: shop >", "web: > web"], ["web", "web"]],
  ["a split that renames a release", ["all@a: one db/sql > db/sql", "new@a: > new"], ["all", "new"]],
  ["a merge that renames a release", ["old@a: old >", "all@a: db/sql > db/sql all"], ["old", "all"]],
  ["a work whose chart is new on another cluster", ["old@a: old >", "new@b: > new"], []],
  ["a work beside a new one of another chart", ["old@a: old >", "new@a: > new/blog"], []],
  ["a work beside a renamed one of its chart", ["gone@a: gone >", "old@a: old >", "new@a: > old"], []],
  ["a release whose name another WorkSet has too", ["eu: shop > store", "us: shop > shop"], ["eu"]],
])("what is held for %s", (_name, changes, held) => {
  expect([...renamedReleases(changes.map(change)).keys()].map(({ name }) => name)).toEqual(held);
});

test.each<[string, string[], string[]]>([
  ["works on each cluster", ["web: > shop", "one@a: shop >", "two@b: shop >"], ["one", "two"]],
  ["a document that was split", ["web@a: > shop", "all@a: shop db > db"], ["all"]],
  [
    "neither another cluster nor a document that keeps it",
    ["web@a: > shop", "far@b: shop >", "us: shop > shop"],
    [],
  ],
])("a release is taken from %s", (_name, texts, names) => {
  const changes = texts.map(change);
  expect(predecessorsOf(changes[0]!, changes).map(({ name }) => name)).toEqual(names);
});
