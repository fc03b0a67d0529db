import { expect, test } from "vitest";
import { parseRef, parseRemote } from "./remote.js";

test.each([
  ["https://git.example.com/shop.git", "https"],
  ["ssh://deploy@git.example.com:2222/shop.git", "ssh"],
  ["git@git.example.com:team/shop.git", "ssh"],
  ["file:///srv/shop.git", "file"],
])("%s is an address", (url, protocol) => {
  expect(parseRemote(url)).toEqual({ url, protocol });
});

test("a path becomes a URL, and a password leaves the URL", () => {
  expect(parseRemote("/srv/a:b")).toEqual({ url: "file:///srv/a:b", protocol: "file" });
  expect(parseRemote("https://ci:p%40ss@git.example.com/shop.git")).toEqual({
    url: "https://git.example.com/shop.git",
    protocol: "https",
    login: { username: "ci", password: "p@ss" },
  });
});

test.each([
  "--upload-pack=hunter2",
  "ext::sh -c hunter2",
  "hg::https://git.example.com/hunter2",
  "git://git.example.com/hunter2",
  "ssh://-oProxyCommand=hunter2/shop",
  "ssh://%2doProxyCommand=hunter2@git.example.com/shop",
  "git@git.example.com:-hunter2",
  "ssh://git:hunter2@git.example.com/shop",
  "https://ci:hunter2/x@git.example.com/shop",
  "https://git.example.com/shop?token=hunter2",
  "ci:hunter2@git.example.com/shop",
  "https://git.example.com/shop\nhunter2",
])("%j is refused, and not quoted", (text) => {
  expect(() => parseRemote(text)).toThrow(
    expect.objectContaining({ code: "InvalidArgument", message: expect.not.stringContaining("hunter2") }),
  );
});

test.each([
  ["main", "refs/heads/main"],
  ["release/1.2", "refs/heads/release/1.2"],
  ["refs/tags/v1", "refs/tags/v1"],
  ["a".repeat(40), "a".repeat(40)],
])("the ref %s is fetched as %s", (text, ref) => {
  expect(parseRef(text)).toBe(ref);
});

test.each(["", "--upload-pack=x", "+main", "main:other", "refs/heads/*", "main~1", "a..b", "a b"])(
  "%j is no ref",
  (text) => {
    expect(() => parseRef(text)).toThrow("is not a branch");
  },
);
