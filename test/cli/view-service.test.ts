import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { Code, createClient, createRouterTransport } from "@connectrpc/connect";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { commandsWith } from "../../cli/output/command-lines.js";
import { createViewService } from "../../cli/ui/screens/view-service.js";
import { formatConfig } from "../../client/calls/config.js";
import { ProblemKind, ViewService } from "../../proto/gen/spokework/ui/v1/view_pb.js";
import { IdentityService } from "../../proto/gen/spokework/v1/identity_pb.js";
import type { Endpoint } from "../../shared/grpc/connect.js";
import { newOperator } from "../support/callers.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { eventually } from "../support/eventually.js";
import { configMap, secret } from "../support/objects.js";
import { scenario } from "../support/scenario.js";
import { startProxy } from "../support/tcp-proxy.js";

let env: TestEnvironment<"a">;
let views = 0;
const cleanups: (() => void)[] = [];

beforeAll(async () => {
  env = await startEnvironment({ clusters: ["a"] });
});
afterEach(() => {
  for (const cleanup of cleanups.splice(0)) cleanup();
});
afterAll(() => env?.stop());

const operator = (name: string, role: string, options?: object) =>
  newOperator({ endpoint: env.endpoint, stub: env.client.connection.stub }, name, role, options);

async function openView(endpoint: Endpoint = env.endpoint) {
  const config = join(env.dir, `view-${++views}.yaml`);
  await writeFile(config, formatConfig(endpoint));
  const { methods, close } = createViewService({ config, commands: commandsWith(undefined) });
  cleanups.push(close);
  const api = createClient(
    ViewService,
    createRouterTransport((router) => router.service(ViewService, methods)),
  );

  function openTab(name: any, value: object = {}) {
    const messages: any[] = [];
    const closed = new AbortController();
    const stream = api.watchScreen({ screen: { case: name, value } }, { signal: closed.signal });
    void (async () => {
      for await (const message of stream) messages.push(message);
    })().catch(() => undefined);
    return {
      messages,
      close: () => closed.abort(),
      /** Waits until the tab is live, and its screen has this shape. */
      shows: (shape: object): Promise<any> =>
        eventually(() => {
          expect(messages.at(-1).problem).toBeUndefined();
          const screen = messages.findLast((message) => message.screen.case).screen.value;
          expect(screen).toMatchObject(shape);
          return screen;
        }),
      /** The problem may be over by the time that this looks. */
      says: (kind: ProblemKind, text: string) =>
        eventually(() =>
          expect(messages.findLast(({ problem }) => problem)?.problem).toMatchObject({
            kind,
            message: expect.stringContaining(text),
          }),
        ),
    };
  }
  return { api, config, openTab };
}

test("a conflict shows its field and manager, and its remedy fixes it", async () => {
  const work = await scenario(env);
  await work.apply([configMap("settings")]);
  const { api, openTab } = await openView();
  const tab = openTab("work", work.ref);
  const readOnly = (await openView(await operator("vera", "viewer"))).openTab("work", work.ref);
  await tab.shows({ work: { state: { text: "Ready" } } });

  await work.edit(configMap("settings"), { data: { key: "theirs" } }, "hotfix");
  const conflict = { groups: [{ objects: [{ name: "settings", detail: ".data.key (hotfix)" }] }] };
  const [remedy] = (await tab.shows(conflict)).findings[0].remedies;
  expect((await readOnly.shows({ ...conflict, actions: [] })).findings[0].remedies[0].action).toBeUndefined();
  await openTab("fleet").shows({ overview: { failures: [{ reason: "ApplyConflict", work: work.name }] } });
  await openTab("works", { search: { state: "failed" } }).shows({ works: [{ name: work.name }] });
  await openTab("clusters").shows({ clusters: [{ name: "a", works: { failed: 1 } }] });
  await openTab("cluster", { name: "a" }).shows({ cluster: { works: { total: 1, failed: 1 } } });

  const plan = await api.planAction(remedy);
  expect(plan).toMatchObject({ destructive: true, command: remedy.command });
  expect(plan.effects[0]).toContain(".data.key (hotfix)");
  expect((await env.client.get(work.ref)).sync).toBeUndefined();
  expect((await api.runAction({ action: remedy.action })).message).toBe(
    `work/${work.name} on a sync requested`,
  );
  await tab.shows({ work: { state: { text: "Ready" } }, findings: [] });
  const audit = await openTab("activity", { audit: true, name: work.name }).shows({});
  expect(audit.audit.map(({ action }: any) => action)).toEqual(["SyncWork", "ApplyWork"]);
});

test("a rollback says what it deletes, is refused once the work has changed, and shows no Secret value", async () => {
  const work = await scenario(env);
  const login = (password: string) => secret("login", { stringData: { password } });
  await work.apply([login("first-hunter2")]);
  await work.apply([login("second-hunter2"), secret("extra", { stringData: { key: "third-hunter2" } })]);
  const { api, openTab } = await openView();
  const tab = openTab("work", work.ref);
  const action = (await tab.shows({ objectsNote: "", history: [{ generation: 2 }, {}] })).history[1].rollback;
  const plan = await api.planAction({ action });
  expect(plan.effects[0]).toMatch(new RegExp(`^Deletes.*: Secret ${work.namespace}/extra\\.$`));
  const diff = await api.diffGenerations({ subject: work.ref, from: 1, to: 2 });
  expect(diff).toMatchObject({ diffs: [{ change: "added" }], notes: [expect.stringContaining("Secret")] });

  expect((await api.runAction({ action })).message).toContain("rolled back to generation 1, as generation 3");
  await expect(api.runAction({ action })).rejects.toMatchObject({ code: Code.Aborted });
  await expect(api.planAction({ action })).rejects.toMatchObject({ code: Code.Aborted });
  await tab.shows({ work: { generation: 3 } });
  const sent = JSON.stringify([tab.messages, plan, diff], (_key, value) =>
    typeof value === "bigint" ? 0 : value,
  );
  for (const value of ["first-hunter2", "second-hunter2", "third-hunter2"]) {
    expect(sent).not.toContain(value);
    expect(sent).not.toContain(btoa(value));
  }
  await work.remove();
  await tab.says(ProblemKind.NOT_FOUND, work.name);
  await work.apply([configMap("again")]);
  await tab.shows({ work: { generation: 1 } });
});

test("a resume is refused once it would carry out a deletion that its plan did not name", async () => {
  const work = await scenario(env);
  await work.apply([configMap("settings")]);
  await env.client.pause(work.ref, { wait: true });
  const { api, openTab } = await openView();
  const [action] = (await openTab("work", work.ref).shows({ work: { generation: 1 } })).actions;
  const { effects } = await api.planAction({ action });

  await env.client.api.works.deleteWork(work.ref);
  await expect(api.runAction({ action, effects })).rejects.toThrow("would now do something else");
  expect(await env.client.get(work.ref)).toMatchObject({ generation: 1, pause: {} });

  const plan = await eventually(async () => {
    const again = await api.planAction({ action });
    expect(again.effects).toEqual([
      "Carries out the deletion of the work.",
      expect.stringContaining("settings"),
    ]);
    return again;
  });
  expect((await api.runAction({ action, effects: plan.effects })).message).toContain("resume requested");
});

test("a rollout is promoted from its next step, and its diff shows no Secret value", async () => {
  const { name, namespace } = await scenario(env);
  const rollout = { stages: [{ name: "canary", manualPromotion: true }] };
  const apply = (key: string) =>
    env.client.workSets.apply({
      name,
      manifests: [secret(key, { stringData: { password: "hunter2" } })],
      spec: { clusterSelector: {}, template: { defaultNamespace: namespace }, rollout },
    });
  await apply("first");
  await apply("second");
  const { api, openTab } = await openView();
  const tab = openTab("rollout", { name });
  const awaiting = { rollout: { generation: 2, phase: { text: "AwaitingPromotion" } }, works: { total: 1 } };
  const [{ action }] = (await tab.shows(awaiting)).nextSteps;
  expect((await api.planAction({ action })).command).toBe(`spokework promote workset ${name} --stage canary`);
  expect((await api.runAction({ action })).message).toBe(`workset/${name} promoted past stage canary`);
  await tab.shows({ rollout: { phase: { text: "Complete" } } });
  const diff = await api.diffGenerations({ subject: { name }, from: 2, to: 1 });
  expect(diff.diffs.map(({ change }) => change)).toEqual(["removed", "added"]);
  expect(JSON.stringify(diff)).not.toContain("hunter2");
});

test("an apply set shows its error", async () => {
  const tab = (await openView()).openTab("applySets");
  await tab.shows({ applySets: [] });
  await env.client.applySets.recordError("prod", { message: "no such branch" });
  await tab.shows({ applySets: [{ findings: [{ facts: [expect.stringContaining("no such branch")] }] }] });
});

test("a tab says what is wrong with its credential or its request, and takes up a new credential", async () => {
  const revoked = await operator("rita", "viewer");
  const { config, openTab } = await openView(revoked);
  await openTab("activity", { audit: true }).says(ProblemKind.FORBIDDEN, "admin role");
  await openTab("works", { search: { label: "a in (" } }).says(ProblemKind.INVALID, "");
  const tab = openTab("activity");
  await tab.shows({});
  await env.client.connection
    .stub(IdentityService)
    .revokeCredential({ target: { case: "id", value: revoked.id } });
  await tab.says(ProblemKind.CREDENTIAL, "revoked");
  await writeFile(config, formatConfig(await operator("brief", "viewer", { ttl: "1s" })));
  await tab.says(ProblemKind.CREDENTIAL, "expired");
  await writeFile(config, formatConfig(await operator("nina", "editor")));
  await tab.shows({});
  expect(tab.messages.at(-1).viewer).toMatchObject({ name: "nina", role: "editor" });
});

test("a tab says that the hub hangs, recovers, and makes no call once it is closed", async () => {
  const proxy = await startProxy(Number(env.endpoint.address.split(":").at(-1)));
  cleanups.push(proxy.stop);
  const tab = (await openView({ ...env.endpoint, address: proxy.address })).openTab("fleet");
  await tab.shows({});
  await eventually(() => tab.messages.slice(1).some(({ screen, problem }) => !screen.case && !problem));
  proxy.silence();
  await tab.says(ProblemKind.HUB_UNREACHABLE, "cannot reach the hub");
  await tab.shows({});

  const series = async (pattern: RegExp) =>
    (await (await fetch(`${env.hub.http}/metrics`)).text()).match(pattern);
  const watches = async () => Number((await series(/open_streams.*WatchOverview.* (\d+)/))?.[1]);
  const calls = () => series(/^.*(CheckHub|ListApplySets).*$/gm);
  // Not 1: the hub may still count the stream of the silent connection.
  const open = await watches();
  tab.close();
  await eventually(async () => (await watches()) < open);
  await delay(500);
  const before = await calls();
  await delay(1500);
  expect(before?.length).toBeGreaterThan(0);
  expect(await calls()).toEqual(before);
});
