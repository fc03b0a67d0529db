import { expect, test } from "vitest";
import { configMap } from "../../../test/support/objects.js";
import { contentWith } from "../actions/content.fixture.js";
import { diffContents } from "./diff.js";

test("a diff has only the objects that differ, each as hunks", () => {
  const from = contentWith([configMap("same"), configMap("edited", { key: "old" }), configMap("gone")]);
  const to = contentWith([configMap("new"), configMap("edited", { key: "new" }), configMap("same")]);
  expect(diffContents(from, to)).toEqual({
    diffs: [
      {
        title: "ConfigMap shop/edited",
        change: "changed",
        hunks: expect.stringMatching(/^@@ .*\n- {2}key: old\n\+ {2}key: new\n/s),
      },
      {
        title: "ConfigMap shop/gone",
        change: "removed",
        hunks: expect.stringMatching(/^@@ -1,6 \+0,0 @@\n-/),
      },
      { title: "ConfigMap shop/new", change: "added", hunks: expect.stringMatching(/^@@ -0,0 \+1,6 @@\n\+/) },
    ],
    notes: [],
  });
});

test("the rest of the spec is compared too", () => {
  expect(diffContents(contentWith([], "a"), contentWith([], "b")).diffs).toMatchObject([
    { title: "options", hunks: expect.stringContaining("+defaultNamespace: b") },
  ]);
});

test("a long diff says how much it leaves out", () => {
  const many = contentWith(Array.from({ length: 203 }, (_, index) => configMap(`c${index}`)));
  const { diffs, notes } = diffContents(contentWith([]), many);
  expect([diffs.length, notes]).toEqual([200, ["Not shown: 3 more objects with a difference."]]);
});
