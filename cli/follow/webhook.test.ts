import { createHmac } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { startWebhook } from "./webhook.js";

const body = '{"ref":"refs/heads/main"}';
const signed = (secret: string, text = body) => createHmac("sha256", secret).update(text).digest("hex");

async function started(readSecret = async () => "secret") {
  const wake = vi.fn();
  const { address, stop } = await startWebhook("127.0.0.1:0", readSecret, wake);
  onTestFinished(stop);
  return { url: `http://${address}/any/path`, wake };
}

test.each([
  ["GitHub's signature", { "X-Hub-Signature-256": `sha256=${signed("secret")}` }, 202],
  ["Gitea's signature", { "X-Gitea-Signature": signed("secret") }, 202],
  ["GitLab's token", { "X-Gitlab-Token": "secret" }, 202],
  ["no proof", {}, 401],
  ["another secret's signature", { "X-Hub-Signature-256": `sha256=${signed("other")}` }, 401],
  ["another body's signature", { "X-Gitea-Signature": signed("secret", "{}") }, 401],
  ["a part of the token", { "X-Gitlab-Token": "secre" }, 401],
  ["an empty token", { "X-Gitlab-Token": "" }, 401],
])("a POST with %s", async (_name, headers, status) => {
  const { url, wake } = await started();
  expect((await fetch(url, { method: "POST", headers, body })).status).toBe(status);
  expect(wake).toHaveBeenCalledTimes(status === 202 ? 1 : 0);
});

test("a GET, a huge body and a secret that cannot be read wake nothing", async () => {
  const { url, wake } = await started(() => Promise.reject(new Error("it is empty")));
  const headers = { "X-Gitlab-Token": "" };
  expect((await fetch(url, { headers })).status).toBe(405);
  expect((await fetch(url, { method: "POST", headers })).status).toBe(500);
  const huge = request(url, { method: "POST", headers: { "content-length": 26 * 2 ** 20 } });
  huge.on("error", () => undefined).flushHeaders();
  expect((await once(huge, "response"))[0].statusCode).toBe(413);
  expect(wake).not.toHaveBeenCalled();
});
