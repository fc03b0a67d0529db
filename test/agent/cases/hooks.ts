import { expect, test } from "vitest";
import { HookFailedError } from "../../../client/index.js";
import { loseRecord } from "../../support/agent-state.js";
import { eventually } from "../../support/eventually.js";
import { argo, type Env, failingJob, gatedJob, helm, hooksOf, own, writeLog } from "../../support/hooks.js";
import {
  annotated,
  asExecutor,
  binding,
  configMap,
  definition,
  deployment,
  inNamespace,
  job,
  namespace,
  role,
  secret,
  widget,
} from "../../support/objects.js";
import { restartAgent, scenario } from "../../support/scenario.js";

const app = (version: string) => configMap("app", { version });
const weight = (value: number) => ({ "helm.sh/hook-weight": `${value}` });
const wave = (value: number) => ({ "argocd.argoproj.io/sync-wave": `${value}` });
const policy = (value: string) => ({ "helm.sh/hook-delete-policy": value });
const wait = { wait: true, timeoutMs: 60_000 };
const gatedDeployment = (name: string, gate: string) =>
  deployment(name, {}, { envFrom: [{ configMapRef: { name: gate } }] });

export function hookCases(env: Env): void {
  test("Helm's hooks run by weight around an install, an upgrade, a rollback and a deletion", async () => {
    const s = await scenario(env());
    const writes = writeLog(env, s);
    const events = ["install", "upgrade", "rollback", "delete"].flatMap((on) => [`pre-${on}`, `post-${on}`]);
    const hooks = [
      ...events.map((event) => helm(configMap(event), event, policy("hook-succeeded"))),
      helm(job("z-migrate"), "pre-install,pre-upgrade", weight(-1)),
      helm(configMap("test"), "test"),
    ];
    const around = (on: string, write: string) => [
      `+pre-${on}`,
      `-pre-${on}`,
      write,
      `+post-${on}`,
      `-post-${on}`,
    ];
    await s.apply([...hooks, app("1")]);
    await s.reaches("Ready", "True");
    expect(writes()).toEqual(["+z-migrate", ...around("install", "+app")]);

    const { changes } = await env().client.preview(s.input([...hooks, app("2")], {}));
    expect(changes.map(({ action, resourceMeta }) => `${action} ${resourceMeta?.name}`)).toEqual([
      "update app",
      "run z-migrate",
      "run pre-upgrade",
      "run post-upgrade",
    ]);
    await s.apply([...hooks, app("2")]);
    await s.reaches("Ready", "True");
    expect(writes()).toEqual(["-z-migrate", "+z-migrate", ...around("upgrade", "~app")]);
    expect(await hooksOf(s)).toEqual([
      "pre-apply z-migrate Succeeded",
      "pre-apply pre-upgrade Succeeded",
      "post-apply post-upgrade Succeeded",
    ]);

    await env().client.rollback(s.ref, wait);
    await s.reaches("Ready", "True");
    expect(writes()).toEqual(around("rollback", "~app"));
    await s.remove();
    expect(writes()).toEqual([...around("delete", "-app"), "-z-migrate"]);
  });

  test("a certificate's Jobs may vanish as they finish, and their account is made anew for each phase", async () => {
    const s = await scenario(env());
    const writes = writeLog(env, s);
    const cleanUp = policy("before-hook-creation,hook-succeeded");
    const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "cert" } };
    const task = (name: string, events: string) => {
      const brief: any = job(name, "certgen:1", { ttlSecondsAfterFinished: 0 });
      brief.spec.template.spec.serviceAccountName = "cert";
      return helm(brief, events, cleanUp);
    };
    const hooks = [
      task("cert-patch", "post-install,post-upgrade"),
      task("cert-create", "pre-install,pre-upgrade"),
      helm(account, "pre-install,pre-upgrade,post-install,post-upgrade", cleanUp),
    ];
    for (const [version, write] of Object.entries({ 1: "+app", 2: "~app" })) {
      await s.apply([...hooks, app(version)]);
      await s.reaches("Ready", "True");
      await Promise.all(hooks.map(s.vanishes));
      // The agent and the TTL race to delete a Job.
      const ordered = writes().filter((each) => !each.startsWith("-cert-"));
      expect(ordered).toEqual(["+cert", "+cert-create", "-cert", write, "+cert", "+cert-patch", "-cert"]);
    }
    await s.remove();
    expect(writes()).toEqual(["-app"]);
  });

  test("a repair, a resume, an unchanged apply and a change of options run no hook, and a pause holds one", async () => {
    const s = await scenario(env());
    const writes = writeLog(env, s);
    const hook = own(configMap("hook"), "pre-apply");
    await s.apply([hook, app("1")]);
    await s.erase(hook);
    await s.erase(app("1"));
    await s.appears(app("1"));
    await env().client.pause(s.ref, wait);
    await env().client.resume(s.ref, wait);
    await s.apply([hook, app("1")]);
    await s.apply([app("1"), hook], { recreateOnImmutable: true });
    const { changes } = await env().client.preview(s.input([hook, app("1")], {}));
    expect(changes.map(({ action }) => action)).toEqual(["unchanged"]);
    expect(writes()).toEqual(["+hook", "+app", "+app"]);

    await env().client.pause(s.ref, wait);
    await s.submit([hook, app("2")]);
    await s.reaches("Applied", "Unknown", "Paused");
    await env().client.resume(s.ref, wait);
    await s.apply([hook, app("2")], { syncWindows: [] });
    expect(writes()).toEqual(["+hook", "~app"]);
    await s.submit([hook, app("3")], {
      syncWindows: [{ kind: "deny", schedule: "* * * * *", duration: "1h" }],
    });
    await s.reaches("Applied", "Unknown", "BlockedBySyncWindow");
    expect(writes()).toEqual([]);
  });

  test("Argo CD's hooks go by wave among the objects, and PostSync waits for Ready where Helm's hook does not", async () => {
    const s = await scenario(env());
    const writes = writeLog(env, s);
    await s.submit([
      argo(configMap("post-sync"), "PostSync"),
      helm(configMap("post-install"), "post-install"),
      annotated(gatedDeployment("web", "open-web"), wave(2)),
      argo(gatedJob("sync", "open-sync"), "Sync", wave(1)),
      configMap("first"),
      helm(
        argo(configMap("both"), "PreSync", { "argocd.argoproj.io/hook-delete-policy": "HookSucceeded" }),
        "post-install",
      ),
    ]);
    await s.waits(deployment("web"), "WaitingForWave");
    await eventually(async () => expect(await hooksOf(s)).toContain("apply sync Running"));
    expect(writes()).toEqual(["+both", "+first", "+sync"]);

    await s.create(configMap("open-sync"));
    await s.appears(configMap("post-install"));
    await s.reaches("Applied", "True");
    expect(writes()).toEqual(["+web", "+post-install"]);
    await s.create(configMap("open-web"));
    await s.reaches("Ready", "True");
    expect(writes()).toEqual(["+post-sync", "-both"]);
  });

  test("a failed hook says how its pod ended, changes nothing, and leaves the generation before enforced", async () => {
    const s = await scenario(env());
    const writes = writeLog(env, s);
    await s.create(secret("foreign", { stringData: { token: "foreign-t0ken" } }));
    const password = secret("password", { stringData: { password: "s3cret-value" } });
    await s.apply([app("1"), configMap("dropped"), password]);
    writes();

    const said = {
      "exit-code": "7",
      "termination-message": "cannot log in with s3cret-value or foreign-t0ken",
    };
    const migrate = helm(
      failingJob("migrate", said, { envFrom: [{ secretRef: { name: "foreign" } }] }),
      "pre-upgrade",
      policy("hook-failed"),
    );
    const support = helm(configMap("support"), "pre-upgrade", { ...weight(-1), ...policy("hook-succeeded") });
    const manifests = [app("2"), password, migrate, support, own(configMap("alert"), "on-failure")];
    const error = await s.apply(manifests).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(HookFailedError);
    expect(error).toMatchObject({ phase: "pre-apply", exitCode: 7, reason: "Error" });
    expect(error.terminationMessage).toContain("cannot log in with");
    expect(error.message + error.terminationMessage).not.toMatch(/s3cret-value|foreign-t0ken/);
    expect(writes().sort()).toEqual(["+alert", "+migrate", "+support", "-migrate", "-support"]);
    const { stdout } = await env().cli(["describe", "work", s.name, "--cluster", "a"]);
    expect(stdout).toMatch(/pre-apply +Job \S+\/migrate +Failed/);
    expect(stdout).toContain("exit code 7");
    expect(stdout).toContain("--skip-hooks");
    expect((await env().cli(["get", "works", "--error", "HookFailed"])).stdout).toMatch(
      new RegExp(`${s.name} .*HookFailed`),
    );

    await s.erase(app("1"));
    await s.appears(app("1"), { data: { version: "1" } });
    await expect(env().client.sync(s.ref, { ...wait, rerun: true })).rejects.toBeInstanceOf(HookFailedError);
    expect(writes().slice(0, 3)).toEqual(["+app", "+support", "+migrate"]);

    const skip = await env().cli(["sync", "work", s.name, "--cluster", "a", "--skip-hooks", "--wait"]);
    expect(skip.code).toBe(0);
    expect(writes()).toEqual(["~app", "-dropped"]);
  });

  test("a hook fails at its deadline, and a work stays an install until its pre-apply hooks have succeeded", async () => {
    const s = await scenario(env());
    const upgrade = helm(configMap("upgrade"), "pre-upgrade");
    const stuck = helm(gatedJob("init", "never"), "pre-install", { "spokework.dev/hook-deadline": "1s" });
    await expect(s.apply([stuck, upgrade, app("1")])).rejects.toMatchObject({ reason: "DeadlineExceeded" });
    expect(await s.live(app("1"))).toBeUndefined();
    await s.apply([helm(job("init"), "pre-install"), upgrade, app("1")]);
    expect(await hooksOf(s)).toEqual(["pre-apply init Succeeded"]);
  });

  test("a failed post-apply hook keeps the work from being Ready, and an invalid object runs on-failure", async () => {
    const s = await scenario(env());
    const alert = argo(configMap("alert"), "SyncFail");
    await s.apply([app("1"), own(failingJob("smoke"), "post-apply")]);
    await s.reaches("Ready", "False", "HookFailed");
    expect((await s.status()).error).toMatchObject({ type: "HookFailed", phase: "post-apply", exitCode: 1 });
    await s.apply([app("2"), alert]);
    await s.reaches("Ready", "True");
    expect(await s.live(alert)).toBeUndefined();
    await s.submit([configMap("app", { "not a key": "" }), alert]);
    await s.appears(alert);
  });

  test("the work's namespace and CRDs come before its hooks, and a namespace outlasts the post-delete hooks in it", async () => {
    const s = await scenario(env());
    const [group, home] = [`${s.name}.example.com`, `${s.name}-home`];
    const hook = inNamespace(helm(widget(group, "hook"), "pre-install"), home);
    const last = inNamespace(helm(job("last"), "post-delete"), home);
    await s.apply([hook, last, helm(configMap("made"), "pre-install"), definition(group), namespace(home)], {
      defaultNamespace: `${s.name}-made`,
      createNamespace: true,
    });
    expect(await s.live(hook)).toBeDefined();
    await s.remove();
    expect(s.writes(last).map(({ verb }) => verb)).toEqual(["patch", "delete"]);
    expect(await s.live(namespace(home))).toBeUndefined();
  });

  test("a hook may have a generated name or an ordinary manifest's, and no policy deletes that or a claim", async () => {
    const s = await scenario(env());
    const writes = writeLog(env, s);
    const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } };
    const claim = { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name: "data" }, spec };
    const hooks = [app("hook"), claim, { ...configMap(""), metadata: { generateName: "run-" } }].map((each) =>
      helm(
        each,
        "pre-install,pre-upgrade",
        each.metadata.name ? policy("before-hook-creation,hook-succeeded") : {},
      ),
    );
    await s.apply([...hooks, app("1")]);
    const [, , first = ""] = writes();
    expect(first).toMatch(/^\+run-\w{5}$/);
    await s.apply([...hooks, app("2")]);
    const again = writes();
    expect(again).toEqual([
      "~app",
      "~data",
      expect.stringMatching(/^\+run-/),
      "~app",
      first.replace("+", "-"),
    ]);
    expect(await s.live(app("2"))).toMatchObject({ data: { version: "2" } });
    await s.remove();
    expect((await s.live(claim)).metadata.deletionTimestamp).toBeUndefined();
  });

  test("a dropped Helm hook's Secret stays, as under Helm, and any other hook's object is pruned", async () => {
    const s = await scenario(env());
    const password = helm(secret("password", { stringData: { password: "generated" } }), "pre-install");
    const others = [helm(job("init"), "pre-install"), own(secret("own", {}), "pre-apply")];
    await s.apply([password, ...others, app("1")]);
    const { data, metadata } = await s.live(password);
    await s.apply([app("2")]);
    await Promise.all(others.map(s.vanishes));
    expect(await s.live(password)).toMatchObject({ data, metadata: { uid: metadata.uid } });
  });

  test("another's Job is never replaced, until --adopt takes the release and its hooks over as an upgrade", async () => {
    const s = await scenario(env());
    const [migrate, install] = [
      helm(job("migrate"), "pre-install,pre-upgrade"),
      helm(configMap("install"), "pre-install", weight(1)),
    ];
    await s.create(annotated(app("1"), { "meta.helm.sh/release-name": "app" }), "helm");
    await Promise.all([s.create(migrate, "helm"), s.create(install, "helm")]);
    const { uid } = (await s.live(migrate)).metadata;
    await expect(s.apply([migrate, install, app("1")])).rejects.toMatchObject({ reason: "AlreadyExists" });
    expect((await s.live(migrate)).metadata.uid).toBe(uid);

    await s.apply([migrate, install, app("1")], { adopt: true });
    expect(await hooksOf(s)).toEqual(["pre-apply migrate Succeeded"]);
    expect((await s.live(migrate)).metadata.uid).not.toBe(uid);
    expect(s.writes(install)).toEqual([]);
    await s.remove();
    expect(await s.live(install)).toBeUndefined();
  });

  test("a hook runs as the executor of its own generation, which may not be the enforced one's", async () => {
    const s = await scenario(env());
    const manifests = [app("2"), own(configMap("hook"), "pre-apply")];
    await s.apply([app("1")]);
    await s.submit(manifests, asExecutor(s.namespace, "deployer"));
    await s.reaches("Applied", "False", "Forbidden");
    await s.erase(app("1"));
    await s.appears(app("1"), { data: { version: "1" } });
    await s.create(role("deployer", ["*"]));
    await s.create(binding("deployer", s.namespace));
    await s.apply(manifests, { ...asExecutor(s.namespace, "deployer"), recreateOnImmutable: true });
    expect(await hooksOf(s)).toEqual(["pre-apply hook Succeeded"]);
  });

  test("taking objects over is an upgrade, and the work that hands them over runs no delete hook", async () => {
    const from = await scenario(env());
    const to = await from.sibling("renamed");
    const writes = writeLog(env, from);
    const manifests = [
      app("1"),
      ...["pre-install", "pre-upgrade", "pre-delete"].map((event) => helm(configMap(event), event)),
    ];
    await from.apply(manifests);
    await to.apply(manifests);
    await from.remove();
    expect(writes().filter((write) => !write.startsWith("~"))).toEqual([
      "+pre-install",
      "+app",
      "+pre-upgrade",
    ]);
    await to.remove();
    expect(writes().sort()).toEqual(["+pre-delete", "-app", "-pre-delete", "-pre-install", "-pre-upgrade"]);
  });

  test("a hook's Job is replaced by the work that it moves to, although the old work has orphaned it", async () => {
    const from = await scenario(env());
    const to = await from.sibling("renamed");
    const migrate = own(job("migrate"), "pre-apply");
    await from.apply([app("1"), migrate]);
    const { uid } = (await from.live(migrate)).metadata;
    await env().client.pause(from.ref, { wait: true });
    await env().client.delete(from.ref, { orphan: true });
    await from.waits(app("1"), "Paused");
    await to.apply([app("1"), migrate]);
    expect((await to.live(migrate)).metadata.uid).not.toBe(uid);
    await env().client.resume(from.ref);
  });

  test("a failed pre-delete hook holds the deletion until it is skipped, and --orphan runs none", async () => {
    const s = await scenario(env());
    const writes = writeLog(env, s);
    const manifests = [app("1"), argo(failingJob("backup"), "PreDelete")];
    await s.apply(manifests);
    await expect(s.remove()).rejects.toMatchObject({ phase: "pre-delete" });
    await expect(env().client.sync(s.ref, { ...wait, rerun: true })).rejects.toBeInstanceOf(HookFailedError);
    expect(writes()).toEqual(["+app", "+backup", "-backup", "+backup"]);
    await s.remove({ skipHooks: true });
    expect(writes().sort()).toEqual(["-app", "-backup"]);

    await s.apply(manifests);
    await s.remove({ orphan: true });
    expect(writes()).toEqual(["+app", "~app"]);
  });
}

/** These stop the agent, so they run alone. */
export function hookRestartCases(env: Env): void {
  test("a restarted agent keeps both generations, and one that has lost its state runs no hook twice", async () => {
    const [s, lost] = [await scenario(env()), await scenario(env())];
    const [writes, lostWrites] = [writeLog(env, s), writeLog(env, lost)];
    const migrate = own(gatedJob("migrate", "open"), "pre-apply");
    await s.apply([app("1")]);
    await s.submit([app("2"), migrate]);
    await lost.apply([
      app("1"),
      own(job("done"), "pre-apply", { "spokework.dev/hook-delete-policy": "hook-succeeded" }),
    ]);
    await eventually(async () => expect(await hooksOf(s)).toEqual(["pre-apply migrate Running"]));
    await s.reaches("Applied", "Unknown", "WaitingForHook");

    await restartAgent(env(), async () => {
      await s.erase(app("1"));
      await loseRecord(env().clusters.a, lost.name);
    });
    await s.appears(app("1"), { data: { version: "1" } });
    await s.create(configMap("open"));
    await s.reaches("Ready", "True");
    expect(writes()).toEqual(["+app", "+migrate", "+app", "~app"]);
    await lost.reconcile();
    await lost.reaches("Ready", "True");
    expect(lostWrites().filter((write) => write.endsWith("done"))).toEqual(["+done", "-done"]);
  });
}
