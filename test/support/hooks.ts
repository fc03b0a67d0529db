import type { TestEnvironment } from "./environment.js";
import { annotated, job } from "./objects.js";
import type { Scenario } from "./scenario.js";

export type Env = () => TestEnvironment<"a">;

export const helm = (object: any, hook: string, more: Record<string, string> = {}) =>
  annotated(object, { "helm.sh/hook": hook, ...more });
export const argo = (object: any, hook: string, more: Record<string, string> = {}) =>
  annotated(object, { "argocd.argoproj.io/hook": hook, ...more });
export const own = (object: any, hook: string, more: Record<string, string> = {}) =>
  annotated(object, { "spokework.dev/hook": hook, ...more });

/** A Job that fails at its first try, as a pod of the simulated node does with these annotations. */
export function failingJob(name: string, simulate: Record<string, string> = {}, container: any = {}) {
  const failing: any = job(name, "migrate:fail", { backoffLimit: 0 });
  const annotations = Object.entries(simulate).map(([key, value]) => [
    `simulate.spokework.dev/${key}`,
    value,
  ]);
  failing.spec.template.metadata = { annotations: Object.fromEntries(annotations) };
  Object.assign(failing.spec.template.spec.containers[0], container);
  return failing;
}

/** A Job that cannot start until a ConfigMap named `gate` exists. */
export function gatedJob(name: string, gate: string) {
  const gated: any = job(name);
  gated.spec.template.spec.containers[0].envFrom = [{ configMapRef: { name: gate } }];
  return gated;
}

/** Gives what the agent has created (+), updated (~) and deleted (-) in the namespace since the last call. */
export function writeLog(env: Env, { namespace }: Scenario): () => string[] {
  let seen = 0;
  return () => {
    const all = env()
      .clusters.a.auditEvents()
      .filter(({ user, verb }) => user.username === "spokework-agent" && /patch|delete/.test(verb))
      .filter(
        ({ requestURI }) =>
          requestURI.includes(`/namespaces/${namespace}/`) && !requestURI.includes("dryRun"),
      )
      .filter(({ responseStatus }: any) => responseStatus?.code < 300)
      .map(({ verb, requestURI, responseStatus }: any) => {
        const mark = verb === "delete" ? "-" : responseStatus.code === 201 ? "+" : "~";
        return mark + requestURI.split("?")[0].split("/").at(-1);
      });
    const fresh = all.slice(seen);
    seen = all.length;
    return fresh;
  };
}

/** Each hook as "phase name state". */
export async function hooksOf(s: Scenario): Promise<string[]> {
  const { hooks = [] } = (await s.status()).resourceStatus;
  return hooks.map(({ phase, resourceMeta, state }: any) => `${phase} ${resourceMeta.name} ${state}`);
}
