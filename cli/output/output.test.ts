import { execFileSync } from "node:child_process";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { age } from "../../client/words/age.js";
import { parseJson } from "../../shared/base/json.js";
import { parseDocuments } from "../../source/manifest/read.js";
import { wantsColor } from "./color.js";
import { formatJson, formatYaml } from "./document.js";
import { plain } from "./plain.js";
import { shellCommand } from "./shell.js";
import { columnLayout, formatTable } from "./table.js";

const control = /(?!\n)[\p{Cc}\u202e]/u;
const pieces = [
  ...[
    "\x1b[2J",
    "\x1b]0;title\x07",
    "\x9b31m",
    "\x7f",
    "\x85",
    "\0",
    "\r",
    "\n",
    "\t",
    "\u202e",
    "\u2028",
    "\ufeff",
    "\uffff",
    " \n",
  ],
  ...[
    " ",
    "'",
    '"',
    "\\",
    "#",
    ": ",
    "- ",
    "---",
    "...",
    "<<",
    "=",
    "~",
    "null",
    "yes",
    "On",
    "y",
    "N",
    "é",
    "日",
  ],
  ...["0", "1", "9", "_", ".", "e", "E", "x", "o", "O", "b", "+", "-", ":", "inf", "2024-01-15", "a"],
];
const awkwardText = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 5 });

describe("other people's text", () => {
  test.each([
    ["\x1b[31mred\x1b[0m", "red"],
    ["one\r\ntwo\tthree", "one two three"],
    ["back\bspace", "back\ufffdspace"],
    ["gpj.\u202eexe", "gpj.\ufffdexe"],
    ["naïve 日本", "naïve 日本"],
  ])("%j is shown as %j", (text, shown) => {
    expect(plain(text)).toBe(shown);
  });

  test("puts no control character into any format", () => {
    fc.assert(
      fc.property(awkwardText, (text) => {
        const value = { [text]: [text] };
        const outputs = [
          plain(text),
          formatTable(["A"], [[text]]),
          formatJson(value),
          formatYaml(value),
          shellCommand(text),
        ];
        for (const output of outputs) expect(output).not.toMatch(control);
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  test("comes back unchanged from JSON, and from YAML as `apply` reads it", () => {
    fc.assert(
      fc.property(awkwardText, awkwardText, (key, text) => {
        const value = { data: { [key]: text }, list: [text], long: 9007199254740993n };
        expect(parseJson(formatJson(value))).toEqual(value);
        expect(
          parseDocuments(`${formatYaml(value)}\n`, "out.yaml").documents.map((found) => found.value),
        ).toEqual([value]);
      }),
      { seed: 2, numRuns: 3000 },
    );
  });

  test("stays one word each in a real shell", () => {
    const words = [
      "plain",
      "",
      "a b",
      "it's",
      "$(echo x)",
      "`echo x`",
      "a;b",
      "*",
      "~",
      "=ls",
      "!!",
      "a\\b",
      '"',
      "{a,b}",
    ];
    const output = execFileSync("sh", ["-c", shellCommand("printf", "%s\\n", ...words)], {
      encoding: "utf8",
    });
    expect(output).toBe(`${words.join("\n")}\n`);
  });
});

describe("tables", () => {
  test("line up, without trailing spaces", () => {
    expect(
      formatTable(
        ["NAME", "NOTE"],
        [
          ["a-long-name", { text: "x", tone: "red" }],
          ["b", ""],
        ],
      ),
    ).toBe("NAME          NOTE\na-long-name   x\nb");
  });

  test("keep their widths for the later rows of a watch", () => {
    const layout = columnLayout();
    layout([["a-long-name", "x"]]);
    expect(layout([["b", "y"]])).toEqual(["b             y"]);
  });
});

test.each([
  [true, {}, true],
  [false, {}, false],
  [false, { CI: "true" }, false],
  [true, { NO_COLOR: "1" }, false],
  [true, { NO_COLOR: "" }, true],
  [true, { TERM: "dumb" }, false],
  [false, { FORCE_COLOR: "1" }, true],
  [true, { FORCE_COLOR: "0" }, false],
])("colour on a terminal (%s) with %j: %s", (isTTY, env, expected) => {
  expect(wantsColor({ isTTY }, env)).toBe(expected);
});

test.each([
  [-5, "0s"],
  [119, "119s"],
  [120, "2m"],
  [7200, "2h"],
  [86_400 * 30, "30d"],
])("%i seconds ago is %s", (seconds, text) => {
  const now = 1e12;
  expect(age(timestampFromMs(now - seconds * 1000), now)).toBe(text);
});
