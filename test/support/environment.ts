import * as local from "../../cli/local/environment.js";
import { type LocalHub, startHub } from "../../cli/local/hub.js";
import type { RunOptions, RunResult } from "../../cli/local/run.js";
import type { Site } from "../../cli/local/site.js";
import { type TestCluster, testCluster } from "./control-plane.js";
import { type Faults, faultsOf, scratchSite } from "./scratch.js";
import { spokework } from "./spokework.js";

export interface TestEnvironment<Name extends string = string> extends local.Environment, Faults {
  dir: string;
  /** For starting more servers, which `stop` then stops too. */
  site: Site;
  clusters: Record<Name, TestCluster>;
  /** Runs the built `spokework` as the admin. */
  cli(args: string[], options?: RunOptions): Promise<RunResult>;
  /** One more replica, on a port of its own. */
  addHub(name: string): Promise<LocalHub>;
}

/**
 * What `dev` runs, in a scratch folder. The servers' names are `nats`, `hub`, and for each cluster
 * `agent-`, `apiserver-`, `etcd-` and `controller-manager-` with its name. Unlike `dev`, it has no pods unless
 * `pods: true` is given, which adds `scheduler-`.
 */
export async function startEnvironment<const Name extends string>(
  options: local.EnvironmentOptions & { clusters: Name[] },
): Promise<TestEnvironment<Name>> {
  const site = await scratchSite();
  const started = await local.startEnvironment(site, { disposable: true, ...options });
  const clusters = [...started.planes].map(([name, plane]) => [name, testCluster(plane)]);
  return {
    ...started,
    ...faultsOf(site),
    dir: site.dir,
    site,
    clusters: Object.fromEntries(clusters),
    cli: (args, run) => spokework(args, { ...run, env: { SPOKEWORK_CONFIG: started.config, ...run?.env } }),
    addHub: (name) => startHub(site, name, { ...started, env: options.hubEnv }),
  };
}
