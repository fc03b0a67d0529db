import { createServer } from "node:http";
import { exportJWK, generateKeyPair } from "jose";
import { expect, onTestFinished, test, vi } from "vitest";
import { listenOn } from "../../shared/net/listen.js";
import { issuerKeys } from "./issuer-keys.js";
import { issuerWith } from "./token.fixture.js";

const key = await exportJWK((await generateKeyPair("ES256")).publicKey);
const discoveryPath = "/.well-known/openid-configuration";

/** Serves each page as JSON, or as a redirect if it is a text. */
async function startIssuer() {
  const requests: string[] = [];
  const pages: Record<string, object | string> = { "/keys": { keys: [{ ...key, kid: "a" }] } };
  const server = createServer(({ url = "" }, response) => {
    requests.push(url);
    const page = pages[url];
    if (typeof page === "string") response.writeHead(302, { location: page }).end();
    else
      response.writeHead(page ? 200 : 404, { "content-type": "application/json" }).end(JSON.stringify(page));
  });
  onTestFinished(() => void server.close());
  const url = `http://${await listenOn(server, "127.0.0.1:0")}`;
  pages[discoveryPath] = { issuer: url, jwks_uri: `${url}/keys` };
  return { url, pages, requests };
}

function lookUp(fields: { url: string; jwksUrl?: string }) {
  const keys = issuerKeys(issuerWith(fields));
  return async (kid: string) => keys({ alg: "ES256", kid }, { payload: "", signature: "" });
}

function freezeClock(): void {
  vi.useFakeTimers({ toFake: ["Date", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
}

test("a new key of the issuer is found, and unknown keys cause no flood", async () => {
  freezeClock();
  const { url, pages, requests } = await startIssuer();
  const find = lookUp({ url });
  await find("a");
  pages["/keys"] = { keys: [{ ...key, kid: "b" }] };
  for (let i = 0; i < 5; i++) await expect(find("b")).rejects.toThrow("no applicable key");
  expect(requests).toEqual([discoveryPath, "/keys"]);
  vi.advanceTimersByTime(3000);
  await find("b");
  await expect(find("a")).rejects.toThrow("no applicable key");
});

test("an issuer that fails is not asked again at once, and is used when it is back", async () => {
  freezeClock();
  const { url, pages, requests } = await startIssuer();
  const [find, keys] = [lookUp({ url }), pages["/keys"]!];
  pages["/keys"] = {};
  for (let i = 0; i < 5; i++) await expect(find("a")).rejects.toThrow("is not a JSON Web Key Set");
  expect(requests).toHaveLength(2);
  pages["/keys"] = keys;
  vi.advanceTimersByTime(3000);
  expect(await find("a")).toMatchObject({ type: "public" });
});

test("neither discovery nor a redirect leads the hub to a server that its config does not name", async () => {
  const [{ url, pages }, other] = [await startIssuer(), await startIssuer()];
  pages["/keys"] = `${other.url}/keys`;
  await expect(lookUp({ url })("a")).rejects.toThrow("HTTP 302");
  pages[discoveryPath] = `${other.url}${discoveryPath}`;
  await expect(lookUp({ url })("a")).rejects.toThrow("HTTP 302");
  pages[discoveryPath] = { issuer: url, jwks_uri: `${other.url}/keys` };
  await expect(lookUp({ url })("a")).rejects.toThrow("name it in jwksUrl");
  expect(other.requests).toEqual([]);

  await lookUp({ url, jwksUrl: `${other.url}/keys` })("a");
  expect(other.requests).toEqual(["/keys"]);
});
