import { expect, it } from "vitest";
import { isListed } from "./repositories.js";

it.each([
  ["https://example.com/team", true],
  ["https://EXAMPLE.com/team/app//base?ref=v1", true],
  ["https://ann:word@example.com/team/app", true],
  ["oci://example.com:5000/charts/app:1.0", true],
  ["https://example.com/team-b", false],
  ["https://example.com/team/../other", false],
  ["https://example.com/team/%2e%2e/other", false],
  ["https://example.com@other.example/team", false],
  ["https://other.example\\@example.com/team", false],
  ["https://example.com.other.example/team", false],
  ["http://example.com/team", false],
  ["git@example.com:team/app", false],
])("%s is listed: %s", (address, listed) => {
  expect(isListed(address, ["https://example.com/team/", "oci://example.com:5000", "not a URL"])).toBe(
    listed,
  );
});
