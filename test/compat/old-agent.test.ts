import { afterAll, beforeAll, expect, test } from "vitest";
import { applyAsGroup, stateSecrets, storedRecord } from "../support/agent-state.js";
import { eventually } from "../support/eventually.js";
import { helm } from "../support/hooks.js";
import { configMap, deployment, job, once } from "../support/objects.js";
import { useDaily } from "./daily-use.js";
import { type Installation, install } from "./installation.js";

let installation: Installation;
beforeAll(async () => {
  installation = await install("today");
});
afterAll(() => installation?.stop());

test("an agent of 0.1.0 joins today's hub, follows it, renews, and leaves other works alone", async () => {
  const manifests = [deployment("web"), once(job("migrate"))];
  await installation.client.apply(
    { cluster: "a", name: "web", manifests },
    { wait: true, timeoutMs: 90_000 },
  );
  const before = await Promise.all(manifests.map((each) => installation.live(each)));
  const earlier = installation.writes().length;

  await installation.replaceHub();
  await installation.renewed();
  await useDaily(installation);
  await installation.reconciled("web");

  expect(await Promise.all(manifests.map((each) => installation.live(each)))).toEqual(before);
  const later = installation.writes().slice(earlier);
  expect(later.filter((write) => !write.includes("/daily"))).toEqual([]);
});

test("it is not asked on behalf of a previewer, as it would show any object", async () => {
  const { cli } = installation;
  await cli("today", ["credential", "create", "pr", "--role", "previewer", "--out", "previewer.yaml"]);
  const diff = "diff -f - --name peek --cluster a -o markdown".split(" ");
  expect(await cli("today", diff, [configMap("peek")], 1)).toContain("1 to create");
  expect(await cli("today", ["--config", "previewer.yaml", ...diff], [configMap("peek")], 2)).toContain(
    "too old to answer a previewer",
  );
});

test("it is sent no team's work, and is not asked for its diff", async () => {
  const { client } = installation;
  await client.teams.apply({ name: "shop", spec: { clusterSelector: {}, namespaces: ["default"] } });
  const work = { cluster: "a", name: "teams", manifests: [configMap("of-a-team")], spec: { team: "shop" } };
  const earlier = installation.writes().length;
  expect((await client.apply(work)).work.status?.conditions[0]).toMatchObject({
    reason: "AgentTooOld",
    message: expect.stringContaining("belongs to a team"),
  });
  await expect(client.preview(work)).rejects.toThrow("too old to answer a team");
  await installation.reconciled("web");
  await client.delete(work, { wait: true, timeoutMs: 90_000 });
  expect(installation.writes().slice(earlier)).toEqual([]);
});

test("it moves to a rotated CA without joining again, and is named as still trusting the old one", async () => {
  const { cli } = installation;
  const earlier = installation.writes().length;
  await cli("today", ["rotation", "start", "--keys", "keys"]);
  await eventually(async () => {
    const status = await cli("today", ["rotation", "status"]);
    expect(status).toMatch(/store +done/);
    expect(status.match(/^agents .*/gm)).toEqual([expect.stringMatching(/to be upgraded.*: a$/)]);
  });
  await installation.reconciled("web");
  expect(installation.writes().slice(earlier)).toEqual([]);
});

test("it is sent no generation with a hook, which runs once the agent is upgraded", async () => {
  const { client } = installation;
  const work = {
    cluster: "a",
    name: "hooked",
    manifests: [helm(configMap("setup"), "pre-install"), helm(configMap("uninstall"), "pre-delete")],
  };
  const earlier = installation.writes().length;
  const { work: stored } = await client.apply(work);
  expect(stored.status?.conditions[0]).toMatchObject({
    reason: "AgentTooOld",
    message: expect.stringContaining("0.2.0"),
  });
  expect((await client.preview(work)).error?.cause).toMatchObject({
    case: "agentTooOld",
    value: { agentVersion: "0.1.0", neededVersion: "0.2.0" },
  });
  await installation.reconciled("web");
  expect(installation.writes().slice(earlier)).toEqual([]);

  await installation.upgradeAgent();
  await client.wait(work, { for: "Ready", timeoutMs: 90_000 });
  expect(installation.writes().slice(earlier)).toEqual(["patch configmaps/setup"]);
});

test("once works share a Secret it refuses the state and changes nothing, and today's agent carries on", async () => {
  const { client, cluster, site } = installation;
  const works = ["first", "second"].map((name) => ({
    cluster: "a",
    name,
    manifests: [once(configMap(name))],
  }));
  await applyAsGroup(installation, cluster, works);
  for (const { name } of works) await installation.reconciled(name);
  expect((await storedRecord(cluster, "web")).secret).toBe("spokework-work-web");
  await site.server("agent-a").hold();
  const stored = async () => (await cluster.request("GET", stateSecrets)).body.items;
  const before = [await stored(), installation.writes()];

  const { code, stderr } = await installation.runOldAgent();
  expect([code, stderr]).toEqual([1, expect.stringContaining("has state format 2, and this agent reads 1")]);
  expect([await stored(), installation.writes()]).toEqual(before);

  await installation.upgradeAgent();
  await installation.reconciled("first");
  expect(installation.writes()).toEqual(before[1]);
  await client.delete(works[0]!, { wait: true });
  expect(await installation.live(configMap("first"))).toBeUndefined();
});
