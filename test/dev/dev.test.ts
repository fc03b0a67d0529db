import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { reservePort } from "../../cli/local/ports.js";
import { findProgram } from "../../cli/local/programs.js";
import { output } from "../../cli/local/run.js";
import { type RunningDev, startDev } from "../support/dev.js";
import { eventually } from "../support/eventually.js";
import { isRunning, pidsIn } from "../support/processes.js";
import { removeScratch, scratchDir } from "../support/scratch.js";
import { spokework } from "../support/spokework.js";

const root = scratchDir();
afterAll(() => removeScratch(root));

const cli = (dir: string, ...args: string[]) => spokework(["--config", join(dir, "config.yaml"), ...args]);
const works = async (dir: string) => JSON.parse((await cli(dir, "get", "works", "-o", "json")).stdout).items;

async function applyValue(dir: string, cluster: string, name: string, value: string): Promise<void> {
  const file = join(root, "value.json");
  writeFileSync(
    file,
    JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { value } }),
  );
  const result = await cli(dir, "apply", "-f", file, "--name", name, "--cluster", cluster, "--wait");
  expect(result.code, result.stderr).toBe(0);
}

describe("one folder, through its life", () => {
  // Longer than a Unix socket's path may be, and with characters that a shell or a config would trip on.
  const dir = join(root, `it's a "long" $name ${"x".repeat(100)}`);
  const kubeconfig = join(dir, "a.kubeconfig");
  const kubectl = async (...args: string[]) =>
    output(await findProgram("kubectl"), [
      "--kubeconfig",
      kubeconfig,
      "--cache-dir",
      join(root, "cache"),
      ...args,
    ]);
  const uid = () => kubectl("get", "configmap", "kept", "-o", "jsonpath={.metadata.uid}");
  const configs = () => [readFileSync(join(dir, "config.yaml"), "utf8"), readFileSync(kubeconfig, "utf8")];
  let dev: RunningDev;
  afterAll(() => dev?.stop());

  test("is ready once the agent is connected, and has written the files of the contract", async () => {
    // Neither a stray variable nor a proxy, here one that is down, may reach the local servers.
    const proxy = await reservePort();
    const env = { SPOKEWORK_NOT_A_FLAG: "x", https_proxy: `http://127.0.0.1:${proxy.port}`, no_proxy: "" };
    dev = startDev(["--dir", dir, "--clusters", "a"], env);
    await dev.ready;
    expect(dev.stdout() + dev.stderr()).toMatch(/^ +spokework ui$/m);
    const [cluster] = JSON.parse((await cli(dir, "get", "clusters", "-o", "json")).stdout).items;
    expect(cluster).toMatchObject({ metadata: { name: "a" }, status: { connected: true } });
    for (const name of ["nats", "hub", "agent-a", "apiserver-a"]) {
      expect(isRunning(pidsIn(dir)[name]!), name).toBe(true);
      expect(statSync(join(dir, "logs", `${name}.log`)).size).toBeGreaterThan(0);
    }
    for (const file of ["config.yaml", "a.kubeconfig", "client.key", "run/nats.conf"]) {
      expect(statSync(join(dir, file)).mode & 0o777, file).toBe(0o600);
    }
    expect(readdirSync(join(dir, "nats"))).toEqual(["jetstream"]);
    await applyValue(dir, "a", "kept", "1");
  });

  test("prints an export line that a shell reads back as the config's path", async () => {
    const line = /export SPOKEWORK_CONFIG=.*/.exec(dev.stdout())![0];
    expect(await output("sh", ["-c", `${line}; printf %s "$SPOKEWORK_CONFIG"`])).toBe(
      join(dir, "config.yaml"),
    );
  });

  test("refuses a second dev, and leaves the first alone", async () => {
    const before = pidsIn(dir);
    const second = await spokework(["dev", "--dir", dir]);
    expect(second).toMatchObject({ code: 1, stdout: "" });
    expect(second.stderr).toContain("another spokework dev is running");
    expect(pidsIn(dir)).toEqual(before);
  });

  test("starts every server again that dies, on the same ports", async () => {
    const before = pidsIn(dir);
    for (const pid of Object.values(before)) process.kill(pid, "SIGKILL");
    await eventually(() =>
      Object.keys(before).every((name) => (pidsIn(dir)[name] ?? before[name]) !== before[name]),
    );
    await eventually(() => applyValue(dir, "a", "kept", "2"), 120_000);
    expect(dev.stderr()).toContain("hub exited (SIGKILL) and is started again");
  });

  test("lets an agent that lost its identity join again", async () => {
    await kubectl("delete", "secrets", "-n", "spokework-system", "--all");
    process.kill(pidsIn(dir)["agent-a"]!, "SIGKILL");
    await eventually(() => applyValue(dir, "a", "kept", "3"), 120_000);
  });

  test("attaches an agent to a context, apart from the agent that is installed there", async () => {
    const other = join(root, "attached");
    const renamed = join(root, "renamed.kubeconfig");
    writeFileSync(renamed, readFileSync(kubeconfig));
    await output(await findProgram("kubectl"), [
      "--kubeconfig",
      renamed,
      "config",
      "rename-context",
      "a",
      "Me@kind",
    ]);
    const attached = startDev(["--dir", other, "--contexts", "Me@kind"], {
      KUBECONFIG: [join(root, "absent"), renamed].join(delimiter),
    });
    try {
      await attached.ready;
      expect(Object.keys(pidsIn(other)).sort()).toEqual(["agent-me-kind", "hub", "nats"]);
      await applyValue(other, "me-kind", "attached", "1");
      expect(await kubectl("get", "configmap", "attached", "-o", "jsonpath={.data.value}")).toBe("1");
      await applyValue(dir, "a", "kept", "4");
    } finally {
      await attached.stop();
    }
  });

  test("leaves no process after SIGKILL, and resumes with its clusters, data and ports", async () => {
    const [pids, before] = [Object.values(pidsIn(dir)), [await uid(), configs()]];
    await dev.stop("SIGKILL");
    await eventually(() => expect(pids.filter(isRunning)).toEqual([]));
    dev = startDev(["--dir", dir]);
    await dev.ready;
    expect([await uid(), configs()]).toEqual(before);
    expect(await works(dir)).toMatchObject([{ metadata: { name: "kept", generation: 4 } }]);
  });

  test("stops cleanly on Ctrl-C, and comes back from a wiped store with the objects untouched", async () => {
    const [pids, before] = [Object.values(pidsIn(dir)), await uid()];
    expect(await dev.stop("SIGINT")).toBe(0);
    expect(pids.filter(isRunning)).toEqual([]);
    expect(pidsIn(dir)).toEqual({});
    rmSync(join(dir, "nats"), { recursive: true });
    dev = startDev(["--dir", dir, "--clusters", "a"]);
    await dev.ready;
    await eventually(async () => expect(JSON.stringify(await works(dir))).toContain("Unclaimed"));
    expect(await uid()).toBe(before);
  });
});

describe("a start that does not finish", () => {
  test("names the server that failed and its last words, and stops the others", async () => {
    const dir = join(root, "broken");
    mkdirSync(dir);
    writeFileSync(join(dir, "nats"), "a file where the store should be");
    const dev = startDev(["--dir", dir, "--clusters", "a"]);
    await expect(dev.ready).rejects.toThrow(
      /ended with 1.*nats exited .* while starting.*nats\.log ends with/s,
    );
    expect(existsSync(join(dir, "logs", "etcd-a.log"))).toBe(true);
    expect(pidsIn(dir)).toEqual({});
  });

  test("can be interrupted", async () => {
    const dir = join(root, "interrupted");
    const dev = startDev(["--dir", dir, "--clusters", "a"]);
    await eventually(() => "apiserver-a" in pidsIn(dir));
    const pids = Object.values(pidsIn(dir));
    expect(await dev.stop("SIGTERM")).toBe(0);
    expect(pids.filter(isRunning)).toEqual([]);
    expect(dev.stdout()).toBe("");
  });
});

describe("bad input", () => {
  const kubeconfig = join(root, "contexts.kubeconfig");
  writeFileSync(kubeconfig, "contexts: [{name: a@b}, {name: a-b}, {name: '@'}]");

  test.each([
    [["--clusters", "Edge"], '--clusters: "Edge" must be'],
    [["--clusters", "../up"], '--clusters: "../up" must be'],
    [["--clusters", "a,,b"], '--clusters: "" must be'],
    [["--clusters", "a,a"], 'two clusters would be called "a"'],
    [["--contexts", "nowhere"], 'no context "nowhere"'],
    [["--contexts", "a@b,a-b"], 'two clusters would be called "a-b"'],
    [["--contexts", "@"], "--contexts: "],
    [["--dir", kubeconfig], "cannot use"],
  ])("%j is refused in one line before anything is written", async (args, message) => {
    const dir = join(root, "never");
    const folder = args.includes("--dir") ? [] : ["--dir", dir];
    const result = await spokework(["dev", ...folder, ...args], { env: { KUBECONFIG: kubeconfig } });
    expect(result).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
    expect(result.stderr.trimEnd().split("\n")).toHaveLength(1);
    expect(existsSync(dir)).toBe(false);
  });

  test.each([
    ["ca.crt", "mine", "was not made by spokework dev"],
    [".spokework-dev", "2", "of a newer Spokework"],
  ])("a folder with a foreign %s is left as it is", async (file, content, message) => {
    const dir = join(root, `foreign${file}`);
    mkdirSync(dir);
    writeFileSync(join(dir, file), content);
    expect(await spokework(["dev", "--dir", dir])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
    expect(readdirSync(dir)).toEqual([file]);
  });
});
