import { create } from "@bufbuild/protobuf";
import { applyPatch } from "diff";
import { expect, test } from "vitest";
import { PreviewSchema } from "../../proto/gen/spokework/v1/status_pb.js";
import { formatYaml } from "../output/document.js";
import { formatDiff, previewDifference } from "./format-preview.js";

test("a diff is unified YAML, in which the order of keys counts for nothing", () => {
  expect(formatDiff("x", { a: 1, b: 2 }, { b: 2, a: 1 })).toBe("");
  expect(formatDiff("x", { b: 9007199254740993n, a: 1 }, { a: 1, b: 9007199254740995n }).split("\n")).toEqual(
    [
      "--- live x",
      "+++ planned x",
      "@@ -1,2 +1,2 @@",
      " a: 1",
      "-b: 9007199254740993",
      "+b: 9007199254740995",
    ],
  );
});

test.each([3, 5000])("a diff that replaces %i lines applies as a patch", (length) => {
  const [before, after] = ["old", "new"].map((word) => ({
    list: Array.from({ length }, (_, n) => word + n),
  }));
  expect(applyPatch(`${formatYaml(before!)}\n`, `${formatDiff("x", before, after)}\n`)).toBe(
    `${formatYaml(after!)}\n`,
  );
});

test("the summary counts what changes before what does not", () => {
  const changes = ["unchanged", "update", "unchanged", "create"].map((action) => ({ action }));
  expect(previewDifference("web", ["a"], create(PreviewSchema, { changes })).summary).toBe(
    "web on a: 1 to create, 1 to update, 2 unchanged",
  );
});
