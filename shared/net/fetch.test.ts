import { createServer, type RequestListener, type Server } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { text } from "node:stream/consumers";
import { createProxy } from "proxy";
import { expect, onTestFinished, test, vi } from "vitest";
import { createAuthority, issueServerCertificate } from "../../hub/identity/authority.js";
import { generateKey } from "../identity/key-pair.js";
import { boundedFetch } from "./fetch.js";
import { listenOn } from "./listen.js";

function serve(server: Server): Promise<string> {
  onTestFinished(() => void server.close().closeAllConnections());
  return listenOn(server, "127.0.0.1:0");
}

const urlOf = async (listener: RequestListener) => `http://${await serve(createServer(listener))}`;

test("sends a form, and gives the status, headers and body", async () => {
  const url = await urlOf(async (request, response) => {
    const seen = [request.method, request.url, request.headers["content-type"], await text(request)];
    response.writeHead(201, { "x-answer": "yes" }).end(seen.join(" "));
  });
  const response = await boundedFetch()(`${url}/a?b`, { method: "POST", body: new URLSearchParams("c=d") });
  expect([response.status, response.headers.get("x-answer"), await response.text()]).toEqual([
    201,
    "yes",
    "POST /a?b application/x-www-form-urlencoded;charset=UTF-8 c=d",
  ]);
});

test("follows no redirect", async () => {
  const url = await urlOf((request, response) =>
    response.writeHead(request.url === "/" ? 302 : 200, { location: "/elsewhere" }).end(),
  );
  expect((await boundedFetch()(url)).status).toBe(302);
});

test.each<[string, RequestListener, number, string]>([
  ["never comes", () => undefined, 200, "no answer within 0.2s"],
  ["never ends", (_request, response) => response.write("a"), 200, "no answer within 0.2s"],
  ["is too large", (_request, response) => response.end("a".repeat(11)), 60_000, "larger than 10 bytes"],
  ["is cut off", (request) => request.socket.destroy(), 60_000, "socket hang up"],
])("an answer that %s is an error without the URL's path", async (_case, listener, timeoutMs, cause) => {
  const url = await urlOf(listener);
  const error = await boundedFetch({ timeoutMs, maxBytes: 10 })(`${url}/secret`).catch((failure) => failure);
  expect(error).toMatchObject({ code: "Unavailable", message: expect.stringContaining(cause) });
  expect(error.message).toContain(`cannot reach ${url}: `);
});

test("goes through the proxy, and checks the server's name and CA", async () => {
  const [authority, other, key] = [await createAuthority(), await createAuthority(), generateKey()];
  const cert = await issueServerCertificate(authority, "provider", ["provider.test"], key);
  const server = await serve(
    createTlsServer({ cert, key }, (request, reply) => reply.end(request.headers.host)),
  );
  const proxy = createProxy();
  proxy.authenticate = (request) => {
    request.url = server;
    return true;
  };
  for (const name of ["no_grpc_proxy", "no_proxy", "NO_PROXY"]) vi.stubEnv(name, "");
  vi.stubEnv("grpc_proxy", `http://${await serve(proxy)}`);

  expect(await (await boundedFetch(authority)("https://provider.test/")).text()).toBe("provider.test");
  await expect(boundedFetch(authority)("https://other.test/")).rejects.toThrow("does not match");
  await expect(boundedFetch(other)("https://provider.test/")).rejects.toThrow("certificate");
});
