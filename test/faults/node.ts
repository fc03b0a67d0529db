// There is no kubelet, so the harness writes the statuses of the works `staged` and `hooked` as their controllers would.
import { finished, healthy } from "../support/objects.js";
import { hasPods, isHook, isJob, pathOf, versionOf, withHooks } from "./manifests.js";
import { erase, request } from "./outsider.js";
import type { Random } from "./random.js";
import { note, subjectOf, type WorkRecord, wanted } from "./record.js";
import type { Run } from "./workload.js";

export function isHealthy({ metadata, spec, status }: any): boolean {
  if (!hasPods(metadata.name)) return true;
  if (isJob(metadata.name)) return status?.succeeded === 1;
  return status?.observedGeneration === metadata.generation && status.availableReplicas === spec.replicas;
}

export const hasFailed = ({ status }: any): boolean => status?.failed === 1;

function writeStatus({ system }: Run, { metadata }: any, status: object) {
  const { namespace, name, resourceVersion } = metadata;
  return request(system, "PATCH", `${pathOf(namespace, name)}/status`, {
    metadata: { resourceVersion },
    status,
  });
}

/** Lets a Deployment's pods become available, or a Job succeed. */
export async function makeHealthy(run: Run, work: WorkRecord, live: any): Promise<void> {
  if (isHealthy(live) || hasFailed(live)) return;
  const [object, version] = [live.metadata.name, versionOf(live)];
  // Recorded first, because the agent may act on the status before the answer is here.
  work.healthy.push({ object, version, at: Date.now() });
  note(run.record, `the node makes ${object} ${version} healthy`, subjectOf(work));
  await writeStatus(run, live, isJob(object) ? finished("Complete") : healthy(live));
}

/** Pods mostly start. Some do not before the next generation comes, some hooks fail, and some Jobs vanish unfinished. */
export async function playNode(run: Run, work: WorkRecord, random: Random): Promise<void> {
  for (const name of [...withHooks(wanted(work)).keys()].filter(hasPods)) {
    const path = pathOf(work.cluster, name);
    const { status, body } = await request(run.system, "GET", path);
    if (status !== 200 || isHealthy(body) || hasFailed(body)) continue;
    if (random.chance(0.6)) await makeHealthy(run, work, body);
    else if (!isJob(name))
      await writeStatus(run, body, { ...healthy(body), readyReplicas: 0, availableReplicas: 0 });
    else if (isHook(name) && random.chance(0.3)) {
      note(run.record, `${name} ${versionOf(body)} fails`, subjectOf(work));
      await writeStatus(run, body, finished("Failed"));
    } else if (random.chance(0.4)) {
      note(run.record, `${name} vanishes unfinished`, subjectOf(work));
      await erase(run.system, path);
    }
  }
}
