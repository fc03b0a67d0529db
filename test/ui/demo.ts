import { dirname, join } from "node:path";
import type { Browser, BrowserContextOptions } from "playwright-core";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { configMap } from "../../cli/demo/manifests.js";
import { findProgram } from "../../cli/local/programs.js";
import { output } from "../../cli/local/run.js";
import { type Client, createClient, type WorkInput, type WorkRef } from "../../client/index.js";
import {
  launchBrowser,
  type OpenView,
  openView,
  type RunningUi,
  servingUi,
  startUi,
} from "../support/browser.js";
import { startCommand } from "../support/running-command.js";
import { removeScratch, scratchDir } from "../support/scratch.js";
import { spokework } from "../support/spokework.js";
import { succeed } from "../support/succeed.js";

/** A run of `spokework demo --ui`. Importing this file starts it for the test file. */
export let demo: RunningUi;
export let dir: string;
/** The admin's. */
export let config: string;
export let client: Client;
export let browser: Browser;

/** The demo makes its folder in here. */
export const tmp = scratchDir();

beforeAll(async () => {
  demo = await servingUi(startCommand(["demo", "--ui", "--no-open"], { TMPDIR: tmp }));
  config = await demo.prints(/(?<=SPOKEWORK_CONFIG=)\S+(?=\n)/);
  dir = dirname(config);
  [client, browser] = await Promise.all([createClient({ config }), launchBrowser()]);
}, 600_000);

afterAll(async () => {
  client?.close();
  await browser?.close();
  await demo?.stop();
  removeScratch(tmp);
});

/** Opens a path in a new profile. The test fails if the page has had problems by its end. */
export async function open(
  path: string,
  options: BrowserContextOptions & { ui?: RunningUi } = {},
): Promise<OpenView> {
  const { ui = demo, ...rest } = options;
  const view = await openView(browser, ui, { path, ...rest });
  onTestFinished(view.close);
  return view;
}

/** Runs `spokework ui` for the rest of the test. */
export async function uiWith(path: string): Promise<RunningUi> {
  const ui = await startUi(path);
  onTestFinished(async () => void (await ui.stop()));
  return ui;
}

/** Gives the path of a new credential's config. */
export async function credential(name: string, ...flags: string[]): Promise<string> {
  const path = join(dir, `${name}.yaml`);
  await succeed(spokework(["credential", "create", name, "--out", path, "--config", config, ...flags]));
  return path;
}

/** Applies a work on eu-west with one ConfigMap, and waits until it is Ready. */
export async function deliver(name: string, value: string, more: Partial<WorkInput> = {}): Promise<WorkRef> {
  const input = { cluster: "eu-west", name, manifests: [configMap(name, { value })], ...more };
  const { work } = await client.apply(input);
  await client.wait(work, { for: "Ready", timeoutMs: 60_000 });
  return { cluster: input.cluster, name };
}

/** An object as its cluster has it, if it does. */
export async function liveObject(cluster: string, object: string, namespace = "default"): Promise<any> {
  const flags = [
    `--kubeconfig=${join(dir, `${cluster}.kubeconfig`)}`,
    `--cache-dir=${join(dir, "kubectl-cache")}`,
  ];
  const get = ["get", object, `--namespace=${namespace}`, "--ignore-not-found", "--output=json"];
  const json = await output(await findProgram("kubectl"), [...flags, ...get]);
  return json ? JSON.parse(json) : undefined;
}
