import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { keysFolder } from "../../hub/identity/keys.fixture.js";
import { readTokenFile } from "./token-file.js";

function read(content: string): Promise<string> {
  const path = join(keysFolder(), "token");
  writeFileSync(path, content);
  return readTokenFile(path);
}

test("a byte order mark and line ends are no part of the token", async () => {
  expect(await read("\uFEFFa.b.c\r\n")).toBe("a.b.c");
});

test.each([
  ["\n", "it is empty"],
  ['{"value":"a.b.c"}', "it must hold one JWT and nothing else"],
  ["a".repeat(20_000), "it is larger than 16000 bytes"],
])("a file that holds no token is refused without being quoted (%#)", async (content, message) => {
  await expect(read(content)).rejects.toMatchObject({ message: `--token-file: ${message}` });
});

test("a token in place of the path is not printed", async () => {
  await expect(readTokenFile("eyJa.secret.c")).rejects.toThrow(/^--token-file takes a file[^.]*$/);
});
