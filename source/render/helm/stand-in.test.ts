import { expect, it } from "vitest";
import { startStandIn } from "./stand-in.js";

it("answers only reads, only with its secret, and only until it is closed", async () => {
  const version = { version: "v1.31.0", major: "1", minor: "31" };
  const standIn = await startStandIn({ version, kinds: [], find: async () => [] });
  const status = async (url: string, method = "GET") => (await fetch(url, { method })).status;
  const { origin, hostname } = new URL(standIn.url);
  expect(hostname).toBe("127.0.0.1");
  expect(await status(`${standIn.url}/version`)).toBe(200);
  expect(await status(`${origin}/version`)).toBe(401);
  expect(await status(`${origin}/${"0".repeat(48)}/version`)).toBe(401);
  expect(await status(`${standIn.url}/api/v1/namespaces/a/secrets`, "POST")).toBe(405);
  await standIn.close();
  await expect(status(`${standIn.url}/version`)).rejects.toThrow();
});
