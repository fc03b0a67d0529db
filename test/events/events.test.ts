import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { dirname, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { Webhook } from "standardwebhooks";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { confirmCredential } from "../../cli/admin/confirm.js";
import type { LocalHub } from "../../cli/local/hub.js";
import { type Client, createClient, type Event } from "../../client/index.js";
import { restore } from "../../hub/admin/backup.js";
import { initKeys } from "../../hub/identity/keys.js";
import { blobStream, recordStream } from "../../hub/store/streams.js";
import { IdentityService } from "../../proto/gen/spokework/v1/identity_pb.js";
import { generateKey, publicKeyOf } from "../../shared/identity/key-pair.js";
import { condition } from "../../shared/work/condition.js";
import { resourceError } from "../../shared/work/resource-error.js";
import { parseSelector } from "../../shared/work/selector.js";
import { sopsKey } from "../render/encrypt.js";
import { program } from "../render/project.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { eventually } from "../support/eventually.js";
import { metric } from "../support/hub-replicas.js";
import { storeOptions, withJetStream } from "../support/jetstream.js";
import { type Receiver, startReceiver } from "../support/receiver.js";
import { removeScratch, scratchDir } from "../support/scratch.js";
import { type SimulatedCluster, startSimulatedCluster } from "../support/simulated-cluster.js";
import { configMap } from "../support/simulated-fleet.js";
import { succeed } from "../support/succeed.js";

const eventDelayMs = 2000;
const names = Array.from({ length: 12 }, (_, index) => `c${index}`).sort();
const secret = `whsec_${randomBytes(32).toString("base64")}`;
const path = "/hooks/planted-path";

let env: TestEnvironment<"real">;
let hubs: LocalHub[];
let client: Client;
let other: Client;
const agents = new Map<string, SimulatedCluster>();
const closing: (() => unknown)[] = [];
/** By the name of a work, the message of its conflict on each simulated cluster. */
const conflicts = new Map<string, (cluster: string) => string | undefined>();
/** Keys of another hub, whose certificate for NATS serves as that of an HTTPS receiver. */
const tlsDir = scratchDir();

async function joinAs(name: string, hub: LocalHub, labels: Record<string, string>): Promise<void> {
  const agent = await startSimulatedCluster(client.connection, name, hub.address);
  agents.set(name, agent);
  agent.controller.adjust = (status, { head }) => {
    const message = conflicts.get(head.name)?.(name);
    if (message === undefined) return;
    status.conditions[0] = condition("Applied", "False", "ApplyConflict", message);
    status.error = resourceError(message, { case: "applyConflict", value: {} });
  };
  await client.clusters.apply({ name, labels });
  await eventually(() => agent.link.connected());
}

beforeAll(async () => {
  await initKeys(join(tlsDir, "keys"));
  const hubEnv = {
    SPOKEWORK_EVENT_DELAY: `${eventDelayMs}ms`,
    SPOKEWORK_OUT_OF_TOUCH_AFTER: "12s",
    SPOKEWORK_LOG_LEVEL: "debug",
    NODE_EXTRA_CA_CERTS: join(tlsDir, "keys", "ca.crt"),
  };
  env = await startEnvironment({ clusters: ["real"], controllerManager: false, hubEnv });
  hubs = [env.hub, await env.addHub("hub-2")];
  client = env.client;
  other = await createClient({ ...env.endpoint, address: hubs[1]!.address });
  await Promise.all([
    ...names.map((name, index) => joinAs(name, hubs[index % 2]!, { tier: "edge", name })),
    joinAs("remote", env.hub, { tier: "remote" }),
  ]);
});
afterAll(async () => {
  await Promise.all([...closing.map((close) => close()), ...[...agents.values()].map(({ stop }) => stop())]);
  other?.close();
  await env?.stop();
  removeScratch(tlsDir);
});

async function listed(filter: Parameters<Client["events"]["list"]>[0] = {}, from = other): Promise<Event[]> {
  const events: Event[] = [];
  for await (const event of from.events.list(filter)) events.push(event);
  return events;
}

/** Waits until the work, WorkSet or apply set has had exactly these events. */
function hasEvents(name: string, types: string[]): Promise<Event[]> {
  return eventually(async () => {
    const events = await listed({ name });
    expect(events.map(({ type }) => type)).toEqual(types);
    return events;
  });
}

function applySet(name: string, spec: object = {}, value = "1", wait = false) {
  const clusterSelector = { matchLabels: { tier: "edge" } };
  const input = {
    name,
    labels: { app: name },
    manifests: [configMap(name, value)],
    spec: { clusterSelector, ...spec },
  };
  return client.workSets.apply(input, { wait });
}

function report(name: string, conflict?: (cluster: string) => string | undefined): void {
  conflicts.set(name, conflict ?? (() => undefined));
  for (const { controller } of agents.values()) if (controller.works.has(name)) controller.report(name);
}

async function newReceiver(tls = false): Promise<Receiver> {
  const file = (name: string): string => readFileSync(join(tlsDir, "keys", name), "utf8");
  const receiver = await startReceiver(tls ? { cert: file("nats.crt"), key: file("nats.key") } : undefined);
  closing.push(receiver.stop);
  return receiver;
}

/** A webhook for the events of the works and WorkSets that are labelled with `app`. */
function notify(name: string, app: string, origin: string, more: object = {}) {
  const webhook = { url: `${origin}${path}`, secret };
  return client.notifiers.apply({ name, spec: { selector: { matchLabels: { app } }, webhook, ...more } });
}

/** The events that the receiver accepted, each checked as a receiver would. */
function accepted({ requests }: Receiver): any[] {
  return requests
    .filter((request) => request.accepted)
    .map(({ body, headers }) => {
      const { type, data } = new Webhook(secret).verify(body, headers) as any;
      expect([type, headers["webhook-id"]]).toEqual([data.type, data.id]);
      return data;
    });
}

const idsOf = (events: { id: string }[]): string[] => events.map(({ id }) => id);
const drained = (name: string) =>
  eventually(async () => (await other.notifiers.get(name)).status?.pending === 0);

async function clientOf(claims: { selector?: string; team?: string }): Promise<Client> {
  const key = generateKey();
  const clusters = claims.selector ? parseSelector(claims.selector) : undefined;
  const { certificate } = await client.connection.stub(IdentityService).createCredential({
    name: "reader",
    role: "viewer",
    clusters,
    team: claims.team,
    publicKey: publicKeyOf(key),
  });
  const limited = await createClient({ ...env.endpoint, cert: certificate, key });
  closing.push(limited.close);
  return limited;
}

describe.concurrent("in normal running", () => {
  test("one failure on every cluster is one event, which two replicas send once to each notifier", async () => {
    const [all, narrow, slack] = await Promise.all([newReceiver(true), newReceiver(), newReceiver()]);
    await notify("all", "web", all.origin);
    await notify("narrow", "web", narrow.origin, {
      types: ["WorkFailed"],
      clusterSelector: parseSelector("name=c3"),
    });
    await notify("slack", "web", "", {
      webhook: undefined,
      slack: { url: `${slack.origin}${path}` },
      types: ["WorkFailed"],
    });
    await applySet("web", {}, "1", true);
    await hasEvents("web", ["RolloutCompleted"]);
    report("web", (cluster) => (cluster === "c3" ? "only on c3" : "<!channel> holds .spec.replicas"));
    const [, failure] = await hasEvents("web", ["RolloutCompleted", "WorkFailed"]);
    expect(failure).toMatchObject({
      clusters: names,
      reason: "ApplyConflict",
      summary: "work web failed on 12 clusters (c0, c1, c10 and 9 more)",
    });
    report("web");
    const events = await hasEvents("web", ["RolloutCompleted", "WorkFailed", "WorkRecovered"]);
    expect(await listed({ name: "web" }, client)).toEqual(events);

    await Promise.all(["all", "narrow", "slack"].map(drained));
    expect(idsOf(accepted(all))).toEqual(idsOf(events));
    expect(accepted(narrow)).toMatchObject([{ id: failure!.id, clusters: ["c3"], message: "only on c3" }]);
    expect(slack.requests.map(({ body }) => JSON.parse(body).text)).toEqual([
      expect.stringContaining("ApplyConflict: &lt;!channel&gt; holds .spec.replicas"),
    ]);
    expect([...all.requests, ...slack.requests].map((request) => request.path)).toEqual(Array(4).fill(path));

    const limited = await clientOf({ selector: "name=c3" });
    const seen = await listed({}, limited);
    expect(seen.filter(({ name }) => name === "web")).toMatchObject([
      { summary: "work web failed on c3", message: "only on c3" },
      { summary: "work web recovered on c3" },
    ]);
    expect(new Set(seen.map(({ clusters }) => clusters.join()))).toEqual(new Set(["c3"]));
  });

  test("a rollout waits for promotion, completes, and halts and rolls back", async () => {
    const canary = { name: "canary", clusterSelector: parseSelector("name=c0"), manualPromotion: true };
    const spec = { rollout: { stages: [canary, { name: "rest" }], autoRollback: true } };
    const rollouts = (count: number) =>
      eventually(async () => {
        const events = (await listed({ name: "staged" })).filter(({ type }) => type.startsWith("Rollout"));
        return events.length >= count && events;
      });
    await applySet("staged", spec);
    await rollouts(1);
    expect(
      await metric(hubs[1]!, 'spokework_hub_workset_phase{workset="staged",phase="AwaitingPromotion"}'),
    ).toBe(1);
    await client.workSets.promote("staged");
    await rollouts(2);
    expect(
      await metric(hubs[1]!, 'spokework_hub_workset_phase{workset="staged",phase="AwaitingPromotion"}'),
    ).toBeNaN();
    conflicts.set("staged", (cluster) =>
      agents.get(cluster)!.controller.works.get("staged")!.head.generation === 2 ? "it is taken" : undefined,
    );
    await applySet("staged", spec, "2");
    expect(await rollouts(4)).toMatchObject([
      { type: "RolloutAwaitingPromotion", generation: 1, message: "stage canary is Ready" },
      { type: "RolloutCompleted", generation: 1 },
      {
        type: "RolloutHalted",
        generation: 2,
        reason: "ApplyConflict",
        message: expect.stringMatching(
          /^c0 failed in stage canary.*; it is taken; rolled back to generation 1$/,
        ),
      },
      { type: "RolloutCompleted", generation: 3 },
    ]);
  });

  test("a team's member and its notifier get no event of another team, also under the same name", async () => {
    const teams = { shop: "c1", bank: "c2" };
    const receiver = await newReceiver();
    await client.notifiers.apply({
      name: "shop",
      spec: { team: "shop", webhook: { url: receiver.origin, secret } },
    });
    conflicts.set("api", (cluster) => `only on ${cluster}`);
    for (const [team, cluster] of Object.entries(teams)) {
      await client.teams.apply({
        name: team,
        spec: { clusterSelector: parseSelector("tier=edge"), namespaces: [team] },
      });
      const manifests = [{ ...configMap("api"), metadata: { name: "api", namespace: team } }];
      await client.apply({ cluster, name: "api", manifests, spec: { team } });
    }
    const events = await hasEvents("api", ["WorkFailed", "WorkFailed"]);
    const own = events.filter(({ team }) => team === "shop");
    expect(own).toMatchObject([{ clusters: ["c1"], message: "only on c1" }]);
    const member = await clientOf({ team: "shop" });
    const watched: Event[] = [];
    for await (const change of member.events.watch()) {
      if (change.type === "synced") break;
      watched.push(change.value);
    }
    expect([await listed({}, member), watched]).toEqual([own, own]);
    await drained("shop");
    expect(idsOf(accepted(receiver))).toEqual(idsOf(own));

    // The name passes to the other team, whose healthy work is no recovery of the first one's.
    await client.delete({ cluster: "c1", name: "api" }, { wait: true });
    conflicts.delete("api");
    const manifests = [{ ...configMap("api"), metadata: { name: "api", namespace: "bank" } }];
    await client.apply({ cluster: "c1", name: "api", manifests, spec: { team: "bank" } }, { wait: true });
    report("api");
    const [, , recovery] = await hasEvents("api", ["WorkFailed", "WorkFailed", "WorkRecovered"]);
    expect(recovery).toMatchObject({ team: "bank", clusters: ["c2"] });
  });

  test("a receiver that answers 200 has the event, however long its body goes on", async () => {
    const receiver = await newReceiver();
    receiver.answer = (response) => response.writeHead(200).write(Buffer.alloc(2 ** 21));
    await notify("endless", "endless", receiver.origin);
    await applySet("endless", {}, "1", true);
    await hasEvents("endless", ["RolloutCompleted"]);
    await drained("endless");
    expect(receiver.requests).toHaveLength(1);
  });

  test("a cluster goes out of touch, and comes back", async () => {
    const types = async () => (await listed({ cluster: "remote" })).map(({ type }) => type);
    await agents.get("remote")!.stop();
    await eventually(async () => expect(await types()).toEqual(["ClusterOutOfTouch"]));
    await agents.get("remote")!.restart();
    await eventually(async () => expect(await types()).toEqual(["ClusterOutOfTouch", "ClusterInTouch"]));
  });

  test("a follower fails, and recovers", async () => {
    await client.applySets.recordError("prod", {
      revision: "abc",
      message: "fleet/web.yaml:3: bad indentation",
    });
    const [failure] = await hasEvents("prod", ["FollowerFailed"]);
    expect(failure?.message).toBe("at abc: fleet/web.yaml:3: bad indentation");
    await client.applySets.apply({
      name: "prod",
      works: [{ cluster: "c1", name: "member", manifests: [configMap("member")] }],
    });
    await hasEvents("prod", ["FollowerFailed", "FollowerRecovered"]);
  });

  test("an API server's refusal of a Secret is an event without its value", async () => {
    // The API server quotes the label that it refuses.
    const metadata = { name: "db", labels: { word: "planted-value!" } };
    const manifest = { apiVersion: "v1", kind: "Secret", metadata, stringData: { word: "planted-value!" } };
    await client.apply({ cluster: "real", name: "db", manifests: [manifest] });
    const [failure] = await hasEvents("db", ["WorkFailed"]);
    expect(failure).toMatchObject({ reason: "Invalid", message: expect.stringContaining("Invalid value") });
    expect(failure?.message).not.toContain("planted-value");
    expect(await metric(hubs[1]!, 'spokework_hub_works_by_ready{ready="True"}')).toBeGreaterThan(0);
  });

  test.each<[string, (response: ServerResponse, elsewhere: string) => void, string]>([
    ["down", (response) => response.destroy(), "socket hang up"],
    ["failing", (response) => response.writeHead(503).end(path), "HTTP 503"],
    ["slow", () => undefined, "no answer within 10s"],
    [
      "redirecting",
      (response, location) => response.writeHead(307, { location }).end(),
      "redirects are not followed",
    ],
  ])("a receiver that is %s delays no rollout, and gets each event later", async (name, answer, error) => {
    const [receiver, elsewhere] = await Promise.all([newReceiver(), newReceiver()]);
    receiver.answer = (response) => answer(response, elsewhere.origin);
    await notify(name, name, receiver.origin);
    const completed = Array(2).fill("RolloutCompleted");
    await applySet(name, {}, "1", true);
    await eventually(() => receiver.requests.length > 0);
    await applySet(name, {}, "2", true);
    const events = await hasEvents(name, completed);
    await eventually(async () =>
      expect((await other.notifiers.get(name)).status).toMatchObject({
        pending: 2,
        error: expect.stringContaining(error),
      }),
    );
    expect(await metric(hubs[1]!, `spokework_hub_notifier_failing{notifier="${name}"}`)).toBe(1);
    receiver.answer = undefined;
    await drained(name);
    expect(idsOf(accepted(receiver))).toEqual(idsOf(events));
    expect(receiver.requests[0]).toMatchObject({ accepted: false, headers: { "webhook-id": events[0]!.id } });
    expect(elsewhere.requests).toEqual([]);
  });
});

async function withHubsDown(meanwhile: () => Promise<unknown>): Promise<void> {
  await Promise.all(["hub", "hub-2"].map((name) => env.hold(name, "SIGKILL")));
  await meanwhile();
  await Promise.all(["hub", "hub-2"].map((name) => env.release(name).then(() => env.ready(name))));
}

/** A later test checks what it got, because the dead replica's claim lasts 20 s. */
let interrupted: Receiver;

test("a crash of every replica repeats no event and misses none, also in a watch", async () => {
  const watching = (async () => {
    const watched: Event[] = [];
    for await (const change of client.events.watch({}, { signal: AbortSignal.timeout(120_000) })) {
      if (change.type === "synced") continue;
      watched.push(change.value);
      if (change.value.name === "crash" && change.value.type === "WorkFailed") break;
    }
    return watched;
  })();
  interrupted = await newReceiver();
  await notify("crash", "crash", interrupted.origin);
  interrupted.answer = () => undefined;
  await applySet("crash", {}, "1", true);
  await eventually(() => interrupted.requests.length > 0);
  const before = await listed();

  await withHubsDown(async () => {
    interrupted.answer = undefined;
    report("crash", (cluster) => (cluster === "c5" ? "while the hub was away" : undefined));
  });
  const [, failure] = await hasEvents("crash", ["RolloutCompleted", "WorkFailed"]);
  expect(await listed()).toEqual([...before, failure]);
  expect(idsOf(await watching)).toEqual(idsOf([...before, failure!]));
});

const notifierFile = (spec: object) =>
  JSON.stringify({ apiVersion: "spokework.dev/v1", kind: "Notifier", metadata: { name: "ops" }, spec });

test("the command line applies, shows and deletes a Notifier, and lists events", async () => {
  const receiver = await newReceiver();
  let shown = "";
  async function cli(args: string, stdin?: string, code = 0): Promise<string> {
    const result = await env.cli(args.split(" "), { stdin });
    expect(result, args).toMatchObject({ code });
    shown += result.stdout + result.stderr;
    return result.stdout + result.stderr;
  }
  const spec = { types: ["FollowerFailed"], webhook: { url: `${receiver.origin}${path}`, secret } };
  const key = await sopsKey();
  writeFileSync(join(env.dir, "ops.json"), notifierFile(spec));
  await key.encrypt(env.dir, "ops.json", "--encrypted-regex", "^(url|secret)$");
  const withKey = {
    cwd: env.dir,
    env: { ...key.env, PATH: `${dirname(await program("sops"))}:${process.env.PATH}` },
  };
  expect(await succeed(env.cli(["apply", "-f", "ops.json"], withKey))).toBe("notifier/ops created\n");
  const moved = notifierFile({ ...spec, webhook: { secret, url: `${spec.webhook.url}-2` } });
  const [again, diff, inSet, described, table, stored, events, json] = await Promise.all([
    cli("apply -f -", notifierFile(spec)),
    cli("diff -f -", moved, 1),
    cli("apply -f - --applyset prod-2", moved, 2),
    cli("describe notifier ops"),
    cli("get notifiers"),
    cli("get notifier ops -o yaml"),
    cli("get events web --type workfailed --since 1h"),
    cli("get events --cluster real -o json"),
  ]);
  expect(again).toBe("notifier/ops unchanged\n");
  expect(diff).toContain("+note: the URL or the secret changes");
  expect(inSet).toContain("an apply set cannot hold the Notifier ops");
  expect(described).toContain(`webhook messages to ${receiver.origin}`);
  expect(table).toMatch(/^slack +slack +http:\S+ +Delivering +0 /m);
  expect(events).toMatch(/^TIME.*\n\S+ +\d+[sm] +WorkFailed +work web failed on 12 clusters.*\n$/);
  expect(JSON.parse(json).items).toContainEqual(expect.objectContaining({ type: "WorkFailed", name: "db" }));

  // What `get` printed keeps the stored URL and secret. The new notifier gets none of the earlier events.
  expect(await cli("apply -f -", stored.replace("FollowerFailed", "RolloutCompleted"))).toBe(
    "notifier/ops configured\n",
  );
  await applySet("edited", {}, "1", true);
  await eventually(() => expect(accepted(receiver)).toMatchObject([{ name: "edited" }]));
  expect(await cli("delete notifier ops")).toBe("notifier/ops deleted\n");
  expect(await cli("apply -f -", stored, 2)).toContain("spec.webhook.url is hidden");

  expect(await cli("audit --name ops -o json")).toMatch(/ApplyNotifier.*DeleteNotifier/s);
  const files = readdirSync(env.dir, { recursive: true, withFileTypes: true })
    .filter((each) => each.isFile() && /^hub.*\.log$|\.blk$/.test(each.name))
    .map((each) => readFileSync(join(each.parentPath, each.name), "latin1"));
  const everything = [shown, ...files].join();
  // The logs, and NATS's own files, are among them.
  for (const text of ["cannot send an event", ".notifiers.slack"])
    expect(everything.includes(text), text).toBe(true);
  for (const text of ["planted-path", secret.slice(6)]) expect(everything.includes(text), text).toBe(false);
});

test("a list comes in pages", async () => {
  const first = await other.api.events.listEvents({ filter: { name: "web" }, pageSize: 2 });
  const rest = await client.api.events.listEvents({
    filter: { name: "web" },
    pageToken: first.nextPageToken,
  });
  expect([first.events.length, rest.nextPageToken]).toEqual([2, ""]);
  expect([...first.events, ...rest.events]).toEqual(await listed({ name: "web" }));
});

test("the alert rules and the dashboard name only metrics and labels that a hub or an agent exports", async () => {
  const deployed = (name: string) =>
    parse(readFileSync(new URL(`../../deploy/${name}`, import.meta.url), "utf8"));
  const queries: string[] = [
    // The charts' test runs a follower.
    ...deployed("alerts.yaml").groups.flatMap(({ name, rules }: any) =>
      name === "spokework-follower" ? [] : rules,
    ),
    ...deployed("dashboard.json").panels.flatMap(({ targets }: any) => targets),
  ].map(({ expr }) => expr);
  const pages = [env.hub.http, env.agents.get("real")].map(async (url) =>
    (await fetch(`${url}/metrics`)).text(),
  );
  const series = (await Promise.all(pages)).join("\n").split("\n");
  const uses = /(?:by \(([^)]*)\) [(a-z]+?)?(spokework_\w+)(?:\{(\w+))?/g;
  const missing = queries.flatMap((query) =>
    [...query.matchAll(uses)].flatMap(([, grouped, name, matched]) => {
      const line = series.find((each) => each.startsWith(`${name} `) || each.startsWith(`${name}{`));
      // A central Prometheus adds `cluster` and `namespace`.
      const labels = [...(grouped?.split(", ") ?? []), matched].filter(
        (label) => label && !["cluster", "namespace"].includes(label),
      );
      return line && labels.every((label) => line.includes(`${label}="`)) ? [] : `${name} in ${query}`;
    }),
  );
  expect(queries.length).toBeGreaterThan(30);
  expect(missing).toEqual([]);
});

/** The position of the last write that events or notifiers made. */
function lastWrite(): Promise<number[]> {
  return withJetStream(env, ({ streams }) =>
    Promise.all(
      ["events", "announced", "notifiers"].map(
        async (table) => (await streams.getMessage(recordStream, { last_by_subj: `*.*.*.${table}.>` })).seq,
      ),
    ),
  );
}

/** Until every notifier has passed the last event. */
function quiet(): Promise<number[]> {
  return eventually(async () => {
    const before = await lastWrite();
    await delay(eventDelayMs + 1500);
    expect(await lastWrite()).toEqual(before);
    return before;
  });
}

test("the event that was being sent in the crash is sent again, with its id", async () => {
  await drained("crash");
  const ids = idsOf(await listed({ name: "crash" }));
  expect(idsOf(accepted(interrupted))).toEqual(ids);
  expect(interrupted.requests[0]).toMatchObject({ accepted: false, headers: { "webhook-id": ids[0] } });
});

test("a restore keeps the events, and a notifier's secret and place; at rest nothing is written", async () => {
  const receiver = await newReceiver();
  await notify("restored", "restored", receiver.origin);
  await applySet("restored", {}, "1", true);
  await eventually(() => accepted(receiver).length === 1);
  await drained("restored");
  receiver.answer = (response) => response.writeHead(503).end();
  await applySet("restored", {}, "2", true);
  const events = await hasEvents("restored", ["RolloutCompleted", "RolloutCompleted"]);
  const before = await listed();
  const file = join(env.dir, "backup");
  await succeed(env.cli(["backup", file]));

  await withHubsDown(async () => {
    await withJetStream(env, ({ streams }) =>
      Promise.all([recordStream, blobStream].map((name) => streams.delete(name))),
    );
    await restore(file, storeOptions(env));
    receiver.answer = undefined;
  });
  await eventually(() => expect(idsOf(accepted(receiver))).toEqual(idsOf(events)));
  await confirmCredential(env.endpoint, env.keysDir);
  await quiet();
  expect(await listed()).toEqual(before);
});
