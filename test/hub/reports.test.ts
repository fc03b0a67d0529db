import { generateKeyPairSync, randomBytes } from "node:crypto";
import { create, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { loadKeys } from "../../hub/identity/keys.js";
import { openHubState } from "../../hub/index/hub-state.js";
import { openStore } from "../../hub/store/store.js";
import { AgentService } from "../../proto/gen/spokework/v1/agent_pb.js";
import { WorkSetRecordSchema } from "../../proto/gen/spokework/v1/fleet_store_pb.js";
import { IdentityService } from "../../proto/gen/spokework/v1/identity_pb.js";
import { WorkReportSchema } from "../../proto/gen/spokework/v1/report_pb.js";
import { StatusRecordSchema } from "../../proto/gen/spokework/v1/store_pb.js";
import { connect } from "../../shared/grpc/connect.js";
import { createLogger } from "../../shared/process/log.js";
import { resourceError } from "../../shared/work/resource-error.js";
import { outcomeOf } from "../support/callers.js";
import { eventually } from "../support/eventually.js";
import { connectAsHub } from "../support/jetstream.js";
import { secret } from "../support/objects.js";
import { configMap, type SimulatedFleet, shown, startSimulatedFleet } from "../support/simulated-fleet.js";

let fleet: SimulatedFleet;
const client = () => fleet.clients[0];

beforeAll(async () => {
  fleet = await startSimulatedFleet();
});
afterAll(() => fleet?.stop());

/** Takes over the session of a new cluster. */
async function sessionFor(cluster: string) {
  const agent = await fleet.join(cluster);
  await agent.stop();
  const connection = connect(agent.endpoint());
  onTestFinished(connection.close);
  const stub = connection.stub(AgentService);
  const stream = stub.attach({ instance: "manual" })[Symbol.asyncIterator]();
  const { session } = (await stream.next()).value;
  void outcomeOf(stream.next());
  return { connection, stub, session };
}

/** Reports by hand, with a call each, as an agent of 0.1.0 does. */
async function reporterFor(cluster: string) {
  const { stub, session } = await sessionFor(cluster);
  return (report: MessageInitShape<typeof WorkReportSchema>, nameRefused: boolean) =>
    stub.report({
      session,
      nameRefused,
      reports: [toBinary(WorkReportSchema, create(WorkReportSchema, report))],
    });
}

const hugeError = resourceError("conflict", {
  case: "applyConflict",
  value: { conflicts: [{ manager: randomBytes(600_000).toString("hex") }] },
});

describe("calls in an exchange", () => {
  const reports = (name: string) => [toBinary(WorkReportSchema, create(WorkReportSchema, { name }))];

  async function exchangeFor(cluster: string) {
    const { connection, session } = await sessionFor(cluster);
    const { signal } = new AbortController();
    return { session, hub: connection.exchangeStub(AgentService, AgentService.method.exchange, signal) };
  }

  test("are answered one by one, also at the same time and after one that has failed", async () => {
    const { hub, session } = await exchangeFor("carried");
    expect(await outcomeOf(hub.report({ session, reports: reports("Not A Name") }))).toBe("InvalidArgument");
    expect(await outcomeOf(hub.report({ session: "other", reports: reports("a") }))).toBe("Aborted");
    await Promise.all(["b", "c", "d"].map((name) => hub.report({ session, reports: reports(name) })));
    const { works } = await client().api.works.listWorks({ filter: { cluster: "carried" } });
    expect(works.map(({ name }) => name)).toEqual(["b", "c", "d"]);
  });

  test("are refused once the agent is revoked", async () => {
    const { hub, session } = await exchangeFor("revoked");
    await hub.report({ session, reports: reports("a") });
    const identity = fleet.clients[1].connection.stub(IdentityService);
    await identity.revokeCredential({ target: { case: "cluster", value: "revoked" } });
    expect(await outcomeOf(hub.report({ session, reports: reports("b") }))).toBe("Unauthenticated");
  });
});

describe("a report that cannot be stored", () => {
  test("does not leave the status before it showing, and holds back no other", async () => {
    const agent = await fleet.join("large");
    const work = (name: string) => ({ cluster: "large", name });
    for (const name of ["grows", "other"])
      await client().apply({ ...work(name), manifests: [configMap(name)] }, { wait: true });
    agent.controller.adjust = (status, { head }) => {
      if (head.name === "grows") status.error = hugeError;
    };
    agent.controller.report("grows");
    await eventually(async () =>
      expect(shown(await client().get(work("grows")), "Ready")).toBe("Unknown/StatusTooLarge"),
    );
    await client().apply({ ...work("other"), manifests: [configMap("other", "2")] }, { wait: true });
    agent.controller.adjust = undefined;
    agent.controller.report("grows");
    await eventually(async () =>
      expect(shown(await client().get(work("grows")), "Ready")).toBe("True/Ready"),
    );
  });

  test("is named in the answer, and fails the call of an agent that does not ask for names", async () => {
    const send = await reporterFor("manual");
    const report = { name: "huge", status: { error: hugeError } };
    expect((await send(report, true)).refused).toEqual(["huge"]);
    expect(await outcomeOf(send(report, false))).toBe("ResourceExhausted");
  });
});

test("a cluster's unclaimed works have 64 MiB of reports, and applying one makes room", async () => {
  const send = await reporterFor("flood");
  const memory = { objects: [{ manager: "x".repeat(15 * 2 ** 20) }] };
  const refused = async (name: string) => (await send({ name, memory, status: {} }, true)).refused;
  for (const name of ["a", "b", "c", "d"]) expect(await refused(name)).toEqual([]);
  expect(await refused("e")).toEqual(["e"]);
  expect(await outcomeOf(client().get({ cluster: "flood", name: "e" }))).toBe("NotFound");
  await client().apply({ cluster: "flood", name: "a", manifests: [configMap("a")] });
  expect(await refused("e")).toEqual([]);
});

describe("nothing that confirms a guess at a Secret is shown", () => {
  const text = (value: unknown) =>
    JSON.stringify(value, (_key, each) => (typeof each === "bigint" ? `${each}` : each));
  const manifests = [secret("db", { stringData: { pin: "1234" } })];
  const refusalOf = (revision: string) =>
    resourceError(`generation 1 (revision ${revision}) is refused`, {
      case: "signatureInvalid",
      value: { revision },
    });

  test("in works, lists, watches, histories and refusals", async () => {
    const agent = await fleet.join("keyed");
    const work = { cluster: "keyed", name: "db" };
    const sign = generateKeyPairSync("ed25519").privateKey;
    const applied = await client().apply({ ...work, manifests }, { sign, wait: true });
    const plain = agent.controller.works.get("db")!.head.digest;
    const synced = await client().sync(work, { sign, rerun: true });
    agent.controller.adjust = (status) => {
      status.error = refusalOf(plain);
      status.conditions[0]!.message = status.error.message;
    };
    agent.controller.report("db");
    await eventually(async () =>
      expect((await client().get(work)).status?.error?.message).toContain(applied.work.digest.slice(0, 12)),
    );

    const history = await client().history(work);
    const answers: unknown[] = [
      applied,
      synced,
      history,
      await client().api.works.listWorks({ filter: work }),
    ];
    for await (const event of client().api.works.watchWorks({ filter: work }))
      if (answers.push(event) && event.synced) break;
    expect(text(answers)).not.toContain(plain.slice(0, 12));
    expect(history[0]?.digest).toBe((await fleet.clients[1].get(work)).digest);
    for (const signature of [history[0]?.signature, synced.sync?.signature])
      expect([signature?.keyId.length, signature?.value.length]).toEqual([16, 0]);
    expect((await client().get(work, { showSecrets: true })).plainDigest).toBe(plain);
  });

  test("in a WorkSet's history, and in a refusal that 0.1.0 stored", async () => {
    await client().workSets.apply({
      name: "set",
      spec: { clusterSelector: { matchLabels: { no: "where" } } },
      manifests,
    });
    const keys = await loadKeys(fleet.env.keysDir);
    const nats = await connectAsHub(fleet.env);
    onTestFinished(nats.close);
    const store = await openStore({
      nats,
      secret: keys.secret,
      replicas: 1,
      log: createLogger("test", "silent"),
    });
    onTestFinished(store.close);
    const stored = store.table("worksets", WorkSetRecordSchema).get("set")!.revisions[0]!.generation!.digest;
    expect((await client().workSets.history("set")).map(({ digest }) => digest)).toEqual([
      store.digests.keyed(stored),
    ]);

    const old = create(StatusRecordSchema, {
      status: { error: refusalOf(stored) },
      errorTypes: ["SignatureInvalid"],
    });
    await client().clusters.apply({ name: "old" });
    await openHubState(store).statuses.update("old/refused", () => old);
    await fleet.env.kill("hub-2").then(() => fleet.env.ready("hub-2"));
    const { status } = await eventually(() => fleet.clients[1].get({ cluster: "old", name: "refused" }));
    expect(status?.error?.message).toBe(refusalOf(store.digests.keyed(stored).slice(0, 12)).message);
  });
});
