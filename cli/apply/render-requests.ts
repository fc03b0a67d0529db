import type { KeyObject } from "node:crypto";
import { forEach } from "../../client/calls/for-each.js";
import type { Client } from "../../client/index.js";
import { type Rendered, renderWork, renderWorkSet } from "../../client/render/render.js";
import { placed } from "../../shared/base/errors.js";
import type { Requests } from "../../source/document/requests.js";
import { specWarnings } from "../../source/document/warnings.js";
import { printWarning } from "../output/print.js";
import { withProgress } from "../output/progress.js";
import { interruptible } from "../runtime/signals.js";
import type { ApplyFlags, GeneratedObjects } from "./batch.js";
import { openerFor } from "./source-flags.js";

/** Completes the requests that have `workload.from`, in place. It asks the hub for clusters, and stores nothing. */
export async function renderRequests(
  { api }: Client,
  requests: Requests,
  flags: ApplyFlags,
  sign?: KeyObject,
): Promise<GeneratedObjects> {
  const generated: GeneratedObjects = new Map();
  const warnings = new Set<string>();

  async function renderAll(signal: AbortSignal, report: (text: string) => void): Promise<void> {
    const opener = openerFor(flags, signal);
    try {
      await forEach(
        [...requests.unrendered],
        async ([request, { entries, place, predecessors, ...owner }]) => {
          const isWork = "cluster" in request;
          const title = `${isWork ? "work" : "workset"}/${request.name}`;
          const where = place ?? title;
          const namespace = (isWork ? request.spec : request.spec?.template)?.defaultNamespace;
          const onProgress = (done: number, total: number): void =>
            report(`rendering ${title}: ${done} of ${total} clusters`);
          const options = { sign, signal, onProgress, predecessors, clusters: requests.clusters };
          report(`rendering ${title}`);
          try {
            const source = await opener
              .open(entries, { ...owner, name: request.name, namespace })
              .catch((error: unknown) =>
                Promise.reject(placed(`on ${isWork ? request.cluster : "every cluster"}`, error)),
              );
            const rendered: Rendered<object> = await (isWork
              ? renderWork(api, request, source, options)
              : renderWorkSet(api, request, source, options));
            Object.assign(request, rendered.request);
            const withFields = (manifest: Uint8Array) => ({
              manifest,
              fields: source.generatedFields(manifest),
            });
            generated.set(
              request,
              new Map(Array.from(rendered.generated, ([cluster, list]) => [cluster, list.map(withFields)])),
            );
            const ofSpec = isWork && request.spec ? specWarnings(request.spec) : [];
            for (const warning of [...rendered.warnings, ...ofSpec]) warnings.add(`${where}: ${warning}`);
          } catch (error) {
            throw placed(where, error);
          }
        },
      );
    } finally {
      opener.close();
    }
  }

  // A signal must not end the command before its programs are stopped and its decrypted files are removed.
  await interruptible(
    (signal) => withProgress("rendering", ({ update }) => renderAll(signal, update)),
    () => "nothing was stored",
  );
  for (const warning of warnings) printWarning(warning);
  return generated;
}
