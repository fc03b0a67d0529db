import { create, type MessageInitShape } from "@bufbuild/protobuf";
import fc from "fast-check";
import MarkdownIt from "markdown-it";
import { expect, test } from "vitest";
import { type ObjectChangeSchema, PreviewSchema } from "../../../proto/gen/spokework/v1/status_pb.js";
import { encodeJson } from "../../../shared/base/json.js";
import type { Difference } from "../batch.js";
import { failureDifference, formatDiff, previewDifference } from "../format-preview.js";
import { formatComment } from "./comment.js";

type Change = MessageInitShape<typeof ObjectChangeSchema>;

const parser = new MarkdownIt({ html: true, linkify: true });
const resourceMeta = (name: string) => ({ kind: "ConfigMap", namespace: "shop", name });
const update = (name: string, before: string, after: string): Change => ({
  resourceMeta: resourceMeta(name),
  action: "update",
  before: encodeJson({ data: before }),
  after: encodeJson({ data: after }),
});
const conflict = (field: string, manager: string) => ({
  message: "a conflict",
  cause: { case: "applyConflict" as const, value: { conflicts: [{ field, manager }] } },
});
const answer = (subject: string, clusters: string[], changes: Change[]): Difference =>
  previewDifference(subject, clusters, create(PreviewSchema, { changes }));
const other = (fields: Partial<Difference>): Difference => ({ text: "", summary: "", errors: [], ...fields });

test("the totals and the lists come first, and works with the same answer share a diff", () => {
  const colour = update("settings", "blue", "green");
  const comment = formatComment(
    [
      answer("work/web", ["a"], [colour]),
      answer("work/web", ["b"], [colour, { resourceMeta: resourceMeta("same"), action: "unchanged" }]),
      answer("work/web", ["c"], [{ ...colour, error: conflict(".data", "kubectl") }]),
      answer("work/web", ["d"], [{ resourceMeta: resourceMeta("settings"), action: "unchanged" }]),
      answer(
        "workset/db",
        ["a", "b"],
        [
          { resourceMeta: resourceMeta("old"), action: "prune" },
          { resourceMeta: resourceMeta("setup"), action: "run", note: "pre-apply hook of this upgrade" },
        ],
      ),
      ...["x", "y"].map((name) =>
        failureDifference("workset/db", [name], `the agent of cluster ${name} is away`),
      ),
      other({ removal: { subject: "workset/old", items: [], heldBecause: "all members" } }),
      other({ encrypted: { file: "secrets.yaml", changed: true } }),
    ],
    false,
  );
  const lines = comment.split("\n").filter(Boolean);
  expect(lines.slice(0, lines.indexOf("### Diffs"))).toEqual([
    "## Spokework preview",
    "**3 clusters would change.** Objects: 2 to update, 2 to prune, 1 that would fail. Hooks: 2 to run. **1 held removal.** **2 clusters could not be asked.**",
    "### Held removals",
    "- `workset/old` (`all members`)",
    "### Conflicts",
    "- `ConfigMap shop/settings` of `work/web`: `.data` is held by `kubectl`, on `c`",
    "### Could not be asked",
    "- `workset/db`: `the agent is away`, on 2 clusters: `x`, `y`",
    "### Prunes",
    "- `ConfigMap shop/old` of `workset/db`, on 2 clusters: `a`, `b`",
    "### Hooks",
    "- `ConfigMap shop/setup` of `workset/db`, `pre-apply hook of this upgrade`, on 2 clusters: `a`, `b`",
    "### Encrypted files",
    "- `secrets.yaml` has changed",
  ]);
  expect(lines.filter((line) => line.startsWith("#### "))).toEqual([
    "#### `work/web` on 2 clusters: `a`, `b`",
    "#### `work/web` on `c`",
    "#### `workset/db` on 2 clusters: `a`, `b`",
  ]);
  expect(comment).toContain("\n-data: blue\n+data: green\n```");
});

test("without a difference it says so, and tells a previewer what was not compared", () => {
  expect(formatComment([], false)).toBe("## Spokework preview\n\nNo changes.");
  expect(formatComment([], true)).toContain("No changes.\n\nSecret values were not compared");
});

/** One difference of every kind, with this text in every place that takes any. */
function everywhere(text: string): Difference[] {
  const error = { message: text, cause: { case: "invalid" as const, value: {} } };
  const meta = { kind: text, namespace: text, name: text };
  return [
    answer(
      text,
      [text, `${text}2`],
      [
        { ...update(text, `${text}\n${text}`, `\n${text}\n`), note: text, error: conflict(text, text) },
        ...["prune", "run", "recreate", text].map((action) => ({ resourceMeta: meta, action, note: text })),
        { resourceMeta: meta, action: "create", error, after: encodeJson({ [text]: [text] }) },
      ],
    ),
    failureDifference(text, [text], text),
    other({ summary: text, text: `${text}\n${formatDiff(text, text, undefined)}` }),
    ...[text, ""].map((heldBecause) => other({ removal: { subject: text, items: [text], heldBecause } })),
    other({ encrypted: { file: text, changed: undefined } }),
    other({ summary: text, isNote: true }),
  ];
}

/** What a reader sees as structure or prose: everything but the content of code. */
function structureOf(markdown: string): string[] {
  return parser
    .parse(markdown, {})
    .flatMap((token) => token.children ?? token)
    .map(({ type, content, info }) =>
      /^(code_inline|fence)$/.test(type) ? `${type} ${info}` : `${type} ${content}`,
    )
    .map((line) => line.replace("<details open>", "<details>"));
}

const markup = [
  ...[
    "`",
    "``",
    "```",
    "````",
    "~~~",
    "\n",
    "\r",
    "\n\n",
    "\t",
    " ",
    "    ",
    "\\",
    "|",
    "\n|-|\n",
    "*",
    "_",
    "# ",
  ],
  ...["</details>", "<!--", "<img src=x>", "[a](https://a.test)", "![a](b)", "https://a.test", "@team", "#1"],
  ...["&lt;", "\u2028", "\u0085", "\u202e", "\x1b[31m", "\0", "\ud83d", "😀", "a"],
];
const untrusted = fc.string({
  unit: fc.oneof(fc.constantFrom(...markup), fc.string({ unit: "binary", maxLength: 2 })),
});

test("text from manifests, names and errors changes nothing but the content of code", () => {
  const expected = structureOf(formatComment(everywhere("x"), true));
  expect(expected.filter((line) => line === "fence diff")).toHaveLength(2);
  fc.assert(
    fc.property(untrusted, untrusted, (start, end) => {
      expect(structureOf(formatComment(everywhere(`${start}x${end}`), true))).toEqual(expected);
    }),
    { seed: 15, numRuns: 300 },
  );
});

// The parser of these tests has no such limits.
test.each([20, 79, 80, 255, 999])(
  "a run of %i backticks needs no delimiter too long for GitHub",
  (length) => {
    const run = "`".repeat(length);
    const comment = formatComment(everywhere(`${run}\n${run}\x1b[0m${run} @team`), true);
    expect(comment).not.toContain("`".repeat(80));
    expect(structureOf(comment)).toEqual(structureOf(formatComment(everywhere("x"), true)));
  },
);

test("a comment of any size fits GitHub's limit, and is cut without breaking a block", () => {
  const sizes = fc.record({
    text: untrusted,
    width: fc.constantFrom(1, 30, 1500),
    lines: fc.constantFrom(1, 40),
    groups: fc.constantFrom(1, 5, 25),
  });
  fc.assert(
    fc.property(sizes, ({ text, width, lines, groups }) => {
      const line = `@${text}`.repeat(width).slice(0, 1500);
      const differences = Array.from({ length: groups }, (_, index) => [
        ...everywhere(`${index}${line}`),
        other({ summary: "long", text: `${line}\n`.repeat(lines) }),
      ]).flat();
      const comment = formatComment(differences, true);
      expect(Buffer.byteLength(comment)).toBeLessThanOrEqual(64_000);
      const structure = structureOf(comment);
      expect(structure.filter((each) => each.includes("@"))).toEqual([]);
      const count = (start: string): number => structure.filter((each) => each.startsWith(start)).length;
      expect(count("fence diff")).toBeGreaterThan(0);
      expect([count("html_block <details>"), count("html_block </details>")]).toEqual([
        count("fence diff"),
        count("fence diff"),
      ]);
    }),
    { seed: 15, numRuns: 15 },
  );
});

test("a large diff is cut so that a small one stays whole, and the comment says what it leaves out", () => {
  const large = answer("work/large", ["a"], [update("big", "", "line\n".repeat(30_000))]);
  const small = (index: number) => answer(`work/small-${index}`, ["a"], [update("s", "blue", "green")]);
  const cut = formatComment([large, small(0)], false);
  expect(cut).toMatch(/# … and \d+ more lines\n```[\s\S]*\+data: green/);
  expect(cut.length).toBeGreaterThan(60_000);
  const many = formatComment(
    Array.from({ length: 1000 }, (_, index) => small(index)),
    false,
  );
  expect(many).toContain("Objects: 1000 to update.");
  expect(many).toContain(`${1000 - many.split("\n#### ").length + 1} more diffs`);
});
