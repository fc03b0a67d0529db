import { UnknownClusterError } from "../../client/calls/errors.js";
import { forEach, throwAll } from "../../client/calls/for-each.js";
import { conditionGoal } from "../../client/works/goals.js";
import { waitForAll } from "../../client/works/wait.js";
import { previewSpec, storeWork } from "../../client/works/write.js";
import type { ApplyWorkRequest, Work } from "../../proto/gen/spokework/v1/work_pb.js";
import { hasCode, ignoring, messageOf } from "../../shared/base/errors.js";
import { counted } from "../output/cells.js";
import { plain } from "../output/plain.js";
import { print, printNote } from "../output/print.js";
import { withProgress } from "../output/progress.js";
import { waiting } from "../runtime/waiting.js";
import {
  awaitsTeam,
  type Batch,
  type BatchContext,
  type Difference,
  sideBySide,
  storeEach,
} from "./batch.js";
import { markGenerated } from "./mark-generated.js";

function title({ name, cluster }: ApplyWorkRequest | Work): string {
  return `work/${name} on ${cluster}`;
}

export function workBatch({ client, requests, generated, flags, sign, commands }: BatchContext): Batch {
  const { works, clusters } = requests;
  const options = { sign, expectedGeneration: flags.expectedGeneration };
  const subject = works.length === 1 && works[0] ? title(works[0]) : counted(works.length, "work");
  const stored: Work[] = [];

  async function check(request: ApplyWorkRequest): Promise<void> {
    try {
      await storeWork(client.api, { ...request, validateOnly: true }, options);
    } catch (error) {
      if (awaitsTeam(requests, request.spec?.team, error)) return;
      // A Cluster document of the same input will have registered it by then.
      if (!(error instanceof UnknownClusterError && clusters.some(({ name }) => name === error.cluster)))
        throw error;
    }
  }

  async function store(): Promise<void> {
    const outcomes = new Map<ApplyWorkRequest, { work: Work; outcome: string }>();
    try {
      await withProgress(`sending ${subject}`, () =>
        storeEach(works, title, async (request) =>
          outcomes.set(request, await storeWork(client.api, request, options)),
        ),
      );
    } finally {
      // In the order of the input, and after a failure or a signal too, so that what was stored is known.
      for (const { work, outcome } of works.flatMap((request) => outcomes.get(request) ?? [])) {
        stored.push(work);
        print(plain(`${title(work)} ${outcome} (generation ${work.generation})`));
        if (work.pause)
          printNote(`It is paused, so nothing changes until: ${commands.onWork("resume", work)}`);
      }
    }
  }

  async function wait(timeout: number | undefined): Promise<void> {
    const goals = stored.map((work) => conditionGoal(work, "Applied", true));
    const results = await waiting(subject, { timeout }, (limits) => waitForAll(client.api, goals, limits));
    for (const { work, error } of results) if (work && !error) print(plain(`${title(work)} is Applied`));
    throwAll(results.flatMap(({ error }) => error ?? []));
  }

  /** It changes no object, so the agent's answer does not show it. */
  async function* teamChange(request: ApplyWorkRequest): AsyncIterable<Difference> {
    const { cluster, name, spec } = request;
    if (spec?.team === undefined) return;
    const live = await client.get({ cluster, name }, { withSpec: false }).catch(ignoring("NotFound"));
    if (!live || live.team === spec.team) return;
    const { formatDiff } = await import("./format-preview.js");
    const [before, after] = [live.team, spec.team].map((team) => ({ spec: { team } }));
    const text = formatDiff(`ManifestWork ${cluster}/${name}`, before, after);
    yield { text, summary: `${title(request)}: changes its team`, errors: [] };
  }

  async function* diff(): AsyncIterable<Difference> {
    const { failureDifference, previewDifference } = await import("./format-preview.js");
    const changedOnly = flags.output === "markdown";
    const answers = sideBySide(works, (request) =>
      previewSpec(client.api, { ...request, changedOnly }).catch((error: Error) => error),
    );
    for (const [request, answer] of answers) {
      const { name, cluster } = request;
      const preview = await withProgress(`asking the agent about ${title(request)}`, () => answer);
      if (!(preview instanceof Error)) yield* teamChange(request);
      if (!preview) continue;
      if (!(preview instanceof Error)) {
        const marked = markGenerated(preview, generated.get(request)?.get(cluster));
        yield previewDifference(`work/${name}`, [cluster], marked);
      } else if (works.length === 1 && !(changedOnly && hasCode(preview, "Unavailable"))) throw preview;
      // One cluster that is out of touch should not hide what the others answer.
      else yield failureDifference(`work/${name}`, [cluster], messageOf(preview));
    }
  }

  return { check: () => withProgress(`checking ${subject}`, () => forEach(works, check)), store, wait, diff };
}
