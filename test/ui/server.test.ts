import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Code, type ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { send } from "../../cli/local/http.js";
import { reservePort } from "../../cli/local/ports.js";
import { ViewService } from "../../proto/gen/spokework/ui/v1/view_pb.js";
import { linkPattern, type RunningUi, servingUi, startUi } from "../support/browser.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { eventually } from "../support/eventually.js";
import { startCommand } from "../support/running-command.js";

let env: TestEnvironment;
let ui: RunningUi;

beforeAll(async () => {
  env = await startEnvironment({ clusters: [] });
  ui = await startUi(env.config);
});

afterAll(async () => {
  await ui?.stop();
  await env?.stop();
});

const apiOf = ({ origin }: RunningUi) =>
  createClient(ViewService, createConnectTransport({ baseUrl: `${origin}/api`, httpVersion: "1.1" }));

async function tokenFor(link: string, server = ui): Promise<string> {
  const secret = new URL(link).hash.slice("#secret=".length);
  return (await apiOf(server).openSession({ secret })).token;
}

function watchFleet(token: string, server = ui) {
  const options = { headers: { authorization: `Bearer ${token}` } };
  return apiOf(server)
    .watchScreen({ screen: { case: "fleet", value: {} } }, options)
    [Symbol.asyncIterator]();
}

const unauthenticated = { code: Code.Unauthenticated };

describe("a session", () => {
  test("starts with a link that works once, and that a wrong secret does not use up", async () => {
    for (const secret of ["", "wrong"]) {
      await expect(apiOf(ui).openSession({ secret })).rejects.toMatchObject(unauthenticated);
    }
    const token = await tokenFor(ui.firstLink);
    const stream = watchFleet(token);
    await eventually(async () => (await stream.next()).value.viewer?.role === "admin");
    await expect(tokenFor(ui.firstLink)).rejects.toThrow(/Each link works once.*press Enter/);
  });

  test("outlasts a new link, which replaces an unused one", async () => {
    const token = await tokenFor(await ui.newLink());
    const unused = await ui.newLink();
    process.kill(ui.pid, "SIGUSR2");
    const newest = await ui.prints(linkPattern);
    await expect(tokenFor(unused)).rejects.toMatchObject(unauthenticated);
    expect(await tokenFor(newest)).toBe(token);
  });

  test.each([undefined, "Bearer ", "Bearer wrong"])("is needed by every call: %s", async (authorization) => {
    const options = { headers: authorization ? [["authorization", authorization] as [string, string]] : [] };
    const api = apiOf(ui);
    const calls = {
      watchScreen: api.watchScreen({}, options)[Symbol.asyncIterator]().next(),
      diffGenerations: api.diffGenerations({}, options),
      planAction: api.planAction({}, options),
      runAction: api.runAction({}, options),
    };
    expect(["openSession", ...Object.keys(calls)]).toEqual(Object.keys(ViewService.method));
    const codes = Object.values(calls).map((call) => call.catch((error: ConnectError) => error.code));
    expect(await Promise.all(codes)).toEqual(codes.map(() => Code.Unauthenticated));
  });
});

describe("a request", () => {
  async function statusOf(headers: Record<string, string>): Promise<number> {
    const options = { method: "POST", headers: { "content-type": "application/json", ...headers } };
    return (await send(`${ui.origin}/api/spokework.ui.v1.ViewService/OpenSession`, options, "{}")).status;
  }

  test.each<Record<string, string>>([
    { host: "example.com" },
    { host: "127.0.0.1.example.com" },
    { host: "example.com", origin: "http://example.com" },
    { origin: "http://127.0.0.1:1" },
    { origin: "null" },
    { "sec-fetch-site": "same-site" },
    { "sec-fetch-site": "cross-site", "sec-fetch-mode": "navigate", "sec-fetch-dest": "document" },
  ])("is refused with %o", async (headers) => {
    expect(await statusOf(headers)).toBe(403);
  });

  test("may come through a tunnel from another port", async () => {
    expect(await statusOf({ host: "localhost:8080", origin: "http://localhost:8080" })).toBe(401);
  });

  test("gets a strict policy, also when it is refused", async () => {
    const { status, headers } = await fetch(ui.origin, { method: "DELETE" });
    expect(status).toBe(405);
    const policy = headers.get("content-security-policy")!;
    expect(policy).toMatch(/default-src 'none'.*frame-ancestors 'none'.*require-trusted-types-for 'script'/);
    expect(policy).not.toMatch(/unsafe|\*/);
  });

  test.each(["/assets/missing.js", "/assets/../../cli/main.js", "/assets/..%2f..%2fcli%2fmain.js"])(
    "for %s finds nothing",
    async (path) => {
      expect(await send(ui.origin, { path })).toEqual({ status: 404, text: "There is no such file.\n" });
    },
  );
});

describe("the command", () => {
  test("opens its link in $BROWSER, takes --port, and stops with a stream open", async () => {
    const [browser, opened] = [join(env.dir, "browser"), join(env.dir, "opened")];
    writeFileSync(browser, `#!/bin/sh\nprintf %s "$1" > '${opened}'\n`, { mode: 0o755 });
    const { port, release } = await reservePort();
    onTestFinished(release);
    const args = ["ui", "--port", String(port), "--config", env.config];
    const second = await servingUi(startCommand(args, { BROWSER: browser }));
    onTestFinished(async () => void (await second.stop()));
    expect(second.origin).toBe(`http://127.0.0.1:${port}`);
    await eventually(() => expect(readFileSync(opened, "utf8")).toBe(second.firstLink));

    await expect(watchFleet(await tokenFor(await ui.newLink()), second).next()).rejects.toMatchObject(
      unauthenticated,
    );
    await watchFleet(await tokenFor(second.firstLink, second), second).next();
    expect(await second.stop()).toBe(0);
    expect(second.stdout()).toBe(`${second.firstLink}\n`);
  });

  test.each<[string, () => string[], RegExp]>([
    ["a port that is taken", () => ["ui", "--port", new URL(ui.origin).port], /cannot listen on 127.0.0.1/],
    ["a port that is none", () => ["ui", "--port", "65536"], /must be a port number/],
    ["a missing config", () => ["ui", "--config", join(env.dir, "none.yaml")], /none\.yaml/],
    ["the view's flags on the tour", () => ["demo", "--no-open"], /need --ui/],
  ])("prints no link with %s", async (_, args, message) => {
    const { code, stdout, stderr } = await env.cli(args());
    expect({ failed: code !== 0, stdout }).toEqual({ failed: true, stdout: "" });
    expect(stderr).toMatch(message);
  });
});
