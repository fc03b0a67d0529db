import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { create, type DescMethod, type DescService, toBinary } from "@bufbuild/protobuf";
import { BytesValueSchema } from "@bufbuild/protobuf/wkt";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { findProgram } from "../../cli/local/programs.js";
import { run } from "../../cli/local/run.js";
import { accessRule } from "../../hub/api/server/access-rules.js";
import { teamRule } from "../../hub/api/server/team-rules.js";
import { issueClientCertificate } from "../../hub/identity/authority.js";
import { adminEndpoint, initKeys, loadKeys } from "../../hub/identity/keys.js";
import { newClaims } from "../../hub/model/claims.js";
import { AdminService } from "../../proto/gen/spokework/v1/admin_pb.js";
import { AgentService } from "../../proto/gen/spokework/v1/agent_pb.js";
import { ApplySetService } from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { ClusterService } from "../../proto/gen/spokework/v1/cluster_pb.js";
import { FleetService } from "../../proto/gen/spokework/v1/fleet_pb.js";
import { IdentityService, JoinService } from "../../proto/gen/spokework/v1/identity_pb.js";
import { WorkReportSchema } from "../../proto/gen/spokework/v1/report_pb.js";
import { TeamService } from "../../proto/gen/spokework/v1/team_pb.js";
import { WorkService } from "../../proto/gen/spokework/v1/work_pb.js";
import type { Endpoint } from "../../shared/grpc/connect.js";
import { generateKey, publicKeyOf } from "../../shared/identity/key-pair.js";
import { connectNats, natsUsers } from "../../shared/nats/connect.js";
import { newAgent, newOperator, outcomeOf } from "../support/callers.js";
import { eventually } from "../support/eventually.js";
import { type HubReplicas, metric, startHubReplicas } from "../support/hub-replicas.js";

const generated = new URL("../../proto/gen/spokework/v1/", import.meta.url);
const modules = await Promise.all(
  readdirSync(generated).map((file) => import(new URL(file, generated).href)),
);
const methods: DescMethod[] = modules
  .flatMap((module) => Object.values<DescService>(module))
  .flatMap((each) => (each.kind === "service" ? each.methods : []));

// Who may call what, written apart from the hub's own table. Limited operators pass in the middle
// column for their own clusters, in the last always, and in the first never.
const allowed: Record<string, [unlimited: string, own: string, any: string]> = {
  anyone: ["", "", "Join Renew RenewCredential ListLoginProviders Login"],
  agent: ["", "", "Attach Recall Heartbeat Report CatchUp AnswerPreview GetNatsAccess Exchange"],
  viewer: [
    "GetWorkSet GetWorkSetHistory ListWorkSets WatchWorkSets RenderWorkSet GetApplySet ListApplySets GetTeam ListTeams",
    "GetWork GetWorkHistory GetCluster",
    "ListWorks WatchWorks ListClusters WatchClusters GetFleetStatus CheckHub ListEvents WatchEvents WatchOverview WatchWorkSearch WatchClusterSearch",
  ],
  previewer: ["PreviewCluster PreviewWorkSet PlanApplySet", "PreviewWork GetRenderInputs", ""],
  editor: [
    "ApplyCluster LabelCluster ApplyWorkSet DeleteWorkSet PauseWorkSet ResumeWorkSet PromoteWorkSet RollbackWorkSet BeginApplySet FinishApplySet RecordApplySetError ApproveApplySet DeleteApplySet",
    "ApplyWork DeleteWork PauseWork ResumeWork SyncWork RollbackWork PauseCluster ResumeCluster ReadRelease",
    "HoldPruning",
  ],
  admin: [
    "CreateCredential ListCredentials RevokeCredential ConfirmCredential ListAuditEntries Backup ApplyTeam DeleteTeam GetRotation ApplyNotifier GetNotifier ListNotifiers DeleteNotifier",
    "CreateToken DeleteCluster",
    "",
  ],
};

// What a member of a team gets, given the role, from a request that names another team's works, WorkSets or apply sets.
// On its own team's, it passes unless the RPC is `refused`. The RPCs of admins and agents are refused by role.
const forMembers = {
  NotFound:
    "GetWork GetWorkHistory DeleteWork PauseWork ResumeWork SyncWork RollbackWork GetWorkSet GetWorkSetHistory RenderWorkSet DeleteWorkSet PauseWorkSet ResumeWorkSet PromoteWorkSet RollbackWorkSet GetApplySet FinishApplySet ApproveApplySet DeleteApplySet GetTeam",
  PermissionDenied:
    "ApplyWork PreviewWork GetRenderInputs ReadRelease ApplyWorkSet PreviewWorkSet PlanApplySet BeginApplySet RecordApplySetError",
  // These name nothing of a team. teams.test.ts checks what they show.
  passes:
    "ListWorks WatchWorks HoldPruning GetCluster ListClusters WatchClusters GetFleetStatus ListWorkSets WatchWorkSets ListApplySets ListTeams CheckHub ListEvents WatchEvents WatchOverview WatchWorkSearch WatchClusterSearch",
  refused: "ApplyCluster LabelCluster PreviewCluster PauseCluster ResumeCluster",
};

const ranks = ["viewer", "previewer", "editor", "admin"];
const secretSpec = {
  workload: {
    manifests: [
      Buffer.from(
        '{"apiVersion":"v1","kind":"Secret","metadata":{"name":"s"},"stringData":{"k":"planted-value"}}',
      ),
    ],
  },
};

let hub: HubReplicas;
const callers: Record<string, Endpoint> = {};

async function registerClusters(): Promise<void> {
  for (const name of ["mine", "theirs"])
    await hub.stub(ClusterService).applyCluster({ name, labels: { owner: name } });
}

const refusals = (reason: string) => metric(hub.hubs[0], `spokework_hub_refusals_total{reason="${reason}"}`);

beforeAll(async () => {
  hub = await startHubReplicas();
  await registerClusters();
  for (const role of ranks) {
    callers[role] = await newOperator(hub, role, role);
    callers[`limited ${role}`] = await newOperator(hub, `limited-${role}`, role, { selector: "owner=mine" });
  }
  callers.agent = await newAgent(hub, "spoke");

  const { address, ca } = hub.endpoint;
  callers.no_certificate = { address, ca };
  const nats = (name: string): string => readFileSync(join(hub.keysDir, name), "utf8");
  callers["the certificate of NATS"] = { address, ca, cert: nats("nats.crt"), key: nats("nats.key") };
  const foreign = await adminEndpoint(await initKeys(join(hub.site.dir, "foreign")), address);
  callers.untrusted_certificate = { ...foreign, ca };
  const [key, then] = [generateKey(), Date.now() - 86_400_000];
  const claims = newClaims("old", "admin", then);
  const cert = await issueClientCertificate(
    await loadKeys(hub.keysDir),
    claims,
    publicKeyOf(key),
    1000,
    then,
  );
  callers.expired_certificate = { address, ca, cert, key };
  const gone = await newOperator(hub, "gone", "admin");
  await hub.stub(IdentityService).revokeCredential({ target: { case: "id", value: gone.id } });
  callers.revoked = gone;
});
afterAll(() => hub?.stop());

/** What the gate says. Whatever else the call then fails for, it has passed. */
async function outcomeFor(method: DescMethod, caller: string, target: string): Promise<string> {
  const call = (hub.stub(method.parent, callers[caller]) as any)[method.localName];
  const request = method.parent === JoinService ? {} : { cluster: target, name: target };
  const outcome = await outcomeOf(call(request, { timeoutMs: 30_000 }));
  expect(["Internal", "Unavailable", "DeadlineExceeded"]).not.toContain(outcome);
  return ["Unauthenticated", "PermissionDenied"].includes(outcome) ? outcome : "passes";
}

describe("every RPC against every caller", () => {
  test.each(methods.map((method) => [method.name, method] as const))("%s", async (name, method) => {
    const [least, columns] =
      Object.entries(allowed).find(([, row]) => row.join(" ").split(" ").includes(name)) ?? [];
    expect(least, `${name} needs a place in this test's table`).toBeDefined();
    const column = columns!.findIndex((names) => names.split(" ").includes(name));

    function expected(caller: string, target: string): string {
      const role = caller.replace("limited ", "");
      if (least === "anyone") return "passes";
      if (role !== "agent" && !ranks.includes(role)) return "Unauthenticated";
      const ranked = least === "agent" ? role === "agent" : ranks.indexOf(role) >= ranks.indexOf(least!);
      const reaches = role === caller || column === 2 || (column === 1 && target === "mine");
      return ranked && reaches ? "passes" : "PermissionDenied";
    }

    for (const caller of Object.keys(callers)) {
      for (const target of caller.startsWith("limited") ? ["mine", "theirs", "unknown"] : ["mine"]) {
        const got = await outcomeFor(method, caller, target);
        expect(got, `${caller} on ${target}`).toBe(expected(caller, target));
        if (got === "passes" && /^(Apply|Delete)Cluster$/.test(name)) await registerClusters();
      }
    }
  });

  test("an RPC without a rule is an error, which stops the hub at its start", () => {
    expect(() => accessRule({ ...WorkService.method.getWork, name: "New" })).toThrow("New has no rule");
  });
});

describe("bad callers", () => {
  const apply = { cluster: "theirs", name: "intruder", spec: secretSpec };

  test.each([
    ["no_certificate", "no_certificate", "needs a client certificate"],
    ["untrusted_certificate", "untrusted_certificate", "not from this hub's CA"],
    ["expired_certificate", "expired_certificate", "has expired"],
    ["revoked", "revoked", "is revoked"],
    ["viewer", "role", "needs the editor role"],
    ["previewer", "role", "needs the editor role"],
    ["agent", "role", "needs the editor role"],
    ["limited admin", "scope", "limited to the clusters owner=mine"],
  ])("a write by %s is counted as %s and changes nothing", async (caller, reason, message) => {
    const before = await refusals(reason);
    await expect(hub.stub(WorkService, callers[caller]).applyWork(apply)).rejects.toThrow(message);
    expect(await refusals(reason)).toBe(before + 1);
    expect(await outcomeOf(hub.stub(WorkService).getWork(apply))).toBe("NotFound");
  });

  test("an oversized request is refused: past 16 KiB without a certificate, past 48 MiB with one", async () => {
    const before = await refusals("unreadable_request");
    const join = hub
      .stub(JoinService, callers.no_certificate)
      .join({ cluster: "a", secret: Buffer.alloc(17_000) });
    expect(await outcomeOf(join)).toBe("ResourceExhausted");
    const huge = { ...apply, spec: { workload: { manifests: [Buffer.alloc(49 * 2 ** 20)] } } };
    expect(await outcomeOf(hub.stub(WorkService).applyWork(huge))).toBe("ResourceExhausted");
    expect(await outcomeOf(hub.stub(WorkService, callers.revoked).applyWork(huge))).toBe("Unauthenticated");
    await eventually(async () => expect(await refusals("unreadable_request")).toBe(before + 2));
  });

  test("a request that is garbled, or would decode to millions of objects, is refused", async () => {
    // The same path with another input type sends any bytes as field 1.
    const raw = (method: DescMethod, value: Uint8Array, caller: string) => {
      const service = { ...method.parent, methods: [{ ...method, input: BytesValueSchema }] };
      return (hub.stub(service, callers[caller]) as any)[method.localName]({ value });
    };
    const { listClusters } = ClusterService.method;
    const emptyExpressions = Buffer.alloc(40 * 2 ** 20, Buffer.of(0x12, 0));
    await expect(raw(listClusters, emptyExpressions, "viewer")).rejects.toThrow("more than 2,000,000 fields");
    expect(await outcomeOf(raw(listClusters, Buffer.of(0x12, 0xff), "viewer"))).toBe("InvalidArgument");
  });

  test("an agent cannot report in the session of another cluster", async () => {
    const victim = hub.stub(AgentService, await newAgent(hub, "victim"));
    const attached = victim.attach({ instance: "victim" })[Symbol.asyncIterator]();
    const { session } = (await attached.next()).value;
    onTestFinished(async () => void (await attached.return?.()));
    const reports = [toBinary(WorkReportSchema, create(WorkReportSchema, { name: "forged" }))];
    expect(await outcomeOf(hub.stub(AgentService, callers.agent).report({ session, reports }))).toBe(
      "Aborted",
    );
    expect(await outcomeOf(victim.report({ session }))).toBe("OK");
    expect((await hub.stub(WorkService).listWorks({ filter: { name: "forged" } })).works).toEqual([]);
  });

  test("the agents' NATS user can neither publish nor reach the store", async () => {
    const { ca, natsAgentPassword: password } = await loadKeys(hub.keysDir);
    const nats = await connectNats(
      { urls: hub.nats.urls, ca, user: natsUsers.agent, password, systemRoots: false },
      "test",
    );
    onTestFinished(() => nats.close());
    const denied: string[] = [];
    void (async () => {
      for await (const { permissionContext: what } of nats.connection.status()) {
        if (what) denied.push(`${what.operation} ${what.subject}`);
      }
    })();
    for (const subject of ["spokework.deliver.x", "$JS.API.STREAM.LIST"]) nats.connection.publish(subject);
    for (const subject of ["spokework.records.>", "_INBOX.>"])
      nats.connection.subscribe(subject, { callback() {} });
    await eventually(() => expect(denied).toHaveLength(4));
  });

  test("a malformed request is refused with its field", async () => {
    const before = await refusals("invalid_request");
    await expect(hub.stub(WorkService).getWork({ cluster: "a.>", name: "x" })).rejects.toThrow(/^cluster/);
    expect(await refusals("invalid_request")).toBe(before + 1);
  });
});

describe("what a role can see", () => {
  beforeAll(async () => {
    for (const cluster of ["mine", "theirs"]) {
      await hub.stub(WorkService).applyWork({ cluster, name: "db", spec: secretSpec });
    }
  });

  test("lists, watches and the fleet's status leave out the clusters of others", async () => {
    const as = callers["limited viewer"];
    const seen: unknown[] = [
      await hub.stub(WorkService, as).listWorks({}),
      await hub.stub(ClusterService, as).listClusters({}),
    ];
    for (const watch of [
      hub.stub(WorkService, as).watchWorks({}),
      hub.stub(ClusterService, as).watchClusters({}),
    ]) {
      const events = [];
      for await (const event of watch) if (events.push(event) && event.synced) break;
      seen.push(events);
    }
    const text = (value: unknown) => JSON.stringify(value, (_key, v) => (typeof v === "bigint" ? `${v}` : v));
    for (const answer of seen.map(text)) {
      expect(answer).toContain("mine");
      expect(answer).not.toContain("theirs");
    }
    expect((await hub.stub(FleetService, as).getFleetStatus({})).clusters?.total).toBe(1);
  });

  test("only an editor sees Secret values, and that is audited", async () => {
    const request = { cluster: "mine", name: "db", withSpec: true, showSecrets: true };
    for (const caller of [callers.viewer, callers.previewer])
      expect(await outcomeOf(hub.stub(WorkService, caller).getWork(request))).toBe("PermissionDenied");
    await hub.stub(WorkService, callers.editor).getWork(request);
    const { entries } = await hub.stub(AdminService).listAuditEntries({ limit: 1 });
    expect(entries).toMatchObject([{ author: "editor", action: "GetWork", cluster: "mine", name: "db" }]);
  });
});

describe("every RPC against a member of the team and a member of another", () => {
  const members: Record<string, Endpoint> = {};
  const spec = { ...secretSpec, defaultNamespace: "apps" };
  const setSpec = { clusterSelector: {}, template: spec };

  beforeAll(async () => {
    await hub.stub(ClusterService).applyCluster({ name: "common", labels: { owner: "teams" } });
    for (const team of ["own", "other"]) {
      const limits = { clusterSelector: { matchLabels: { owner: "teams" } }, namespaces: ["apps"] };
      await hub.stub(TeamService).applyTeam({ name: team, spec: limits });
      for (const role of ranks.slice(0, -1))
        members[`${team} ${role}`] = await newOperator(hub, role, role, { team });
    }
  });

  /** A valid request of the RPC, with a new work, WorkSet or apply set of that caller's. */
  async function requestFor(method: DescMethod, name: string, owner: Endpoint | undefined): Promise<object> {
    const common = { cluster: "common", name, id: "hold", revision: "r1", message: "failed", input: {} };
    if (method.parent === TeamService) return { name: owner ? "own" : "none" };
    if (method.name.endsWith("Cluster")) return { ...common, name: "common" };
    if (method.name.includes("ApplySet")) await hub.stub(ApplySetService, owner).recordApplySetError(common);
    else if (method.name.includes("WorkSet"))
      await hub.stub(FleetService, owner).applyWorkSet({ name, spec: setSpec });
    else await hub.stub(WorkService, owner).applyWork({ cluster: "common", name, spec });
    if (method.name === "ReadRelease") return { ...common, release: { name, namespace: "apps" } };
    if (method.name === "RenderWorkSet") return common;
    return { ...common, spec: method.name.includes("WorkSet") ? setSpec : spec };
  }

  async function outcomeAs(member: string, method: DescMethod, request: object): Promise<string> {
    const outcome = await outcomeOf(
      (hub.stub(method.parent, members[member]) as any)[method.localName](request),
    );
    // No agent has joined, and there is nothing to go back to, to promote, to finish or to approve.
    return ["OK", "Unavailable", "FailedPrecondition", "Aborted"].includes(outcome) ? "passes" : outcome;
  }

  const leastRole = (name: string) =>
    Object.keys(allowed).find((role) => allowed[role]!.join(" ").split(" ").includes(name));

  test.each(
    methods
      .filter(({ name }) => leastRole(name) !== "anyone")
      .map((method) => [method.name, method] as const),
  )("%s", async (name, method) => {
    const least = leastRole(name) ?? "";
    const byRole = least === "admin" || least === "agent" ? "refused" : undefined;
    const ofOthers =
      Object.entries(forMembers).find(([, names]) => names.split(" ").includes(name))?.[0] ?? byRole;
    expect(ofOthers, `${name} needs a place in this test's table for members`).toBeDefined();
    expect(teamRule(method) === undefined).toBe(ofOthers === "refused");
    const refused = ofOthers === "refused";
    const [ofTeam, ofNone] = refused
      ? [{ cluster: "common", name: "common" }, {}]
      : [
          await requestFor(method, `${name.toLowerCase()}-of-team`, members["own editor"]),
          await requestFor(method, `${name.toLowerCase()}-of-none`, undefined),
        ];

    for (const [rank, role] of ranks.slice(0, -1).entries()) {
      const given = (outcome: string | undefined) =>
        refused || rank < ranks.indexOf(least) ? "PermissionDenied" : outcome;
      expect(await outcomeAs(`other ${role}`, method, ofTeam), `another team's ${role}`).toBe(
        given(ofOthers),
      );
      expect(await outcomeAs(`own ${role}`, method, ofNone), `${role}, in no team`).toBe(given(ofOthers));
      if (!refused && (method.input.field.cluster || name === "GetCluster")) {
        const elsewhere = { ...ofTeam, cluster: "theirs", ...(name === "GetCluster" && { name: "theirs" }) };
        expect(await outcomeAs(`own ${role}`, method, elsewhere), `${role}, elsewhere`).toBe(
          "PermissionDenied",
        );
      }
      expect(await outcomeAs(`own ${role}`, method, ofTeam), `the team's ${role}`).toBe(given("passes"));
    }
  });
});

describe("grpcurl, without proto files", () => {
  async function grpcurl(withCertificate: boolean, ...args: string[]) {
    const file = (name: string): string => join(hub.site.dir, name);
    const certificate = withCertificate ? ["-cert", file("client.crt"), "-key", file("client.key")] : [];
    const words = args.map((word) => (word === "HUB" ? hub.endpoint.address : word));
    return run(await findProgram("grpcurl"), ["-cacert", file("ca.crt"), ...certificate, ...words]);
  }

  test("lists and describes every service", async () => {
    const { stdout } = await grpcurl(true, "HUB", "list");
    expect(stdout.split("\n")).toEqual(expect.arrayContaining(methods.map(({ parent }) => parent.typeName)));
    const described = await grpcurl(true, "HUB", "describe");
    expect(described).toMatchObject({ code: 0, stderr: "" });
    for (const { name } of methods) expect(described.stdout).toContain(`rpc ${name} `);
    expect((await grpcurl(true, "HUB", "describe", "spokework.v1.GetWorkRequest")).stdout).toContain(
      "FORMAT_DNS",
    );
  });

  test("gets a work and the hub's health", async () => {
    await hub.stub(WorkService).applyWork({ cluster: "mine", name: "db", spec: secretSpec });
    const got = await grpcurl(
      true,
      "-d",
      '{"cluster":"mine","name":"db"}',
      "HUB",
      "spokework.v1.WorkService/GetWork",
    );
    expect(JSON.parse(got.stdout).work).toMatchObject({
      name: "db",
      createdAt: expect.stringMatching(/^\d{4}-/),
    });
    expect((await grpcurl(true, "HUB", "grpc.health.v1.Health/Check")).stdout).toContain('"SERVING"');
  });

  test("learns nothing without a certificate", async () => {
    expect((await grpcurl(false, "HUB", "list")).stderr).toContain("Unauthenticated");
  });
});
