import { randomUUID } from "node:crypto";
import { type ApplySetInput, ApplySetService } from "../../../proto/gen/spokework/v1/apply_set_pb.js";
import { badInput } from "../../../shared/base/errors.js";
import { existingSet } from "../../applysets/apply-sets.js";
import { approve, deleteApplySet } from "../../applysets/commands.js";
import { planRun } from "../../applysets/plan.js";
import { beginRun, finishRun } from "../../applysets/run.js";
import { errorStep, newRecord } from "../../applysets/steps.js";
import { applySetView, planView } from "../../applysets/view.js";
import { labelsOf } from "../../index/entries.js";
import {
  type CallContext,
  maySeeSecrets,
  maySeeTeam,
  type Service,
  service,
  teamOfCaller,
} from "../../model/call-context.js";
import { firstPage, readPageToken } from "../lists/page-tokens.js";
import type { ServiceDeps } from "./deps.js";

function checked(input: ApplySetInput | undefined): ApplySetInput {
  if (!input) throw badInput("input is required");
  if (input.revision.length > 200 || input.uri.length > 2000)
    throw badInput("input: a revision has at most 200 characters, and a uri 2000");
  return input;
}

/** As if each work and WorkSet had new content. Otherwise a plan would confirm a guess at their Secret values. */
function withoutDigests(input: ApplySetInput): ApplySetInput {
  const digest = randomUUID();
  const documents = input.documents.map((document) => {
    const { ref, fingerprint } = document;
    if (ref?.kind === "Cluster" || !fingerprint) return document;
    return { ...document, fingerprint: { ...fingerprint, digest, selectedFiles: {} } };
  });
  return { ...input, documents };
}

export function applySetService({ state, fleet, applySets }: ServiceDeps): Service {
  const { store, index } = state;
  const { records } = applySets;
  const view = (name: string, withMembers = false) =>
    applySetView(fleet, existingSet(name, records.get(name)), withMembers);

  /** Makes a member's new set its team's, before anything else creates it. A set never changes its team. */
  async function claim(name: string, { caller, recheckTeam }: CallContext): Promise<void> {
    const team = teamOfCaller(caller);
    if (!team) return;
    await records.update(name, (record) => {
      recheckTeam?.();
      return record ? undefined : { ...newRecord(name, Date.now()), team };
    });
  }

  return service(ApplySetService, {
    async getApplySet({ name, withMembers, allowMissing, withClusters }, { mayAccess }) {
      await store.catchUp();
      const clusters = (withClusters ? index.sortedClusters() : [])
        .filter((cluster) => cluster.record && mayAccess(cluster.name))
        .map((cluster) => ({
          name: cluster.name,
          labels: labelsOf(cluster),
          spec: { values: cluster.record?.values, jsonValues: cluster.record?.jsonValues },
          capabilitiesDigest: cluster.presence?.capabilitiesDigest,
        }));
      return { applySet: allowMissing && !records.get(name) ? undefined : view(name, withMembers), clusters };
    },

    async listApplySets({ pageSize, pageToken }, { caller }) {
      const [after = ""] = readPageToken(pageToken);
      await store.catchUp();
      const rest = records
        .values()
        .filter(({ name, team }) => name > after && maySeeTeam(caller, team))
        .sort((a, b) => (a.name < b.name ? -1 : 1));
      const { page, nextPageToken } = firstPage(rest, pageSize);
      return { applySets: page.map(({ name }) => view(name)), nextPageToken };
    },

    async planApplySet(request, { caller }) {
      const given = checked(request.input);
      const input = maySeeSecrets(caller) ? given : withoutDigests(given);
      await store.catchUp();
      const record = records.get(request.name) ?? newRecord(request.name, Date.now());
      return planView(record, input, await planRun(fleet, record, input));
    },

    async beginApplySet(request, context) {
      const input = checked(request.input);
      await claim(request.name, context);
      await store.catchUp();
      const { run, record, plan } = await beginRun(applySets, request.name, input);
      return { run, plan: planView(record, input, plan), applySet: applySetView(fleet, record) };
    },

    async finishApplySet(request, context) {
      checked(request.input);
      await store.catchUp();
      const result = await finishRun(applySets, request, context);
      return { ...result, applySet: view(request.name) };
    },

    async recordApplySetError({ name, revision, message }, context) {
      await claim(name, context);
      await records.update(name, (record) => {
        const next = errorStep(record ?? newRecord(name, Date.now()), revision, message, Date.now());
        return next === record ? undefined : next;
      });
      return {};
    },

    async approveApplySet({ name, revision }, context) {
      await store.catchUp();
      const result = await approve(applySets, name, revision, context);
      return { ...result, applySet: view(name) };
    },

    async deleteApplySet({ name }) {
      await store.catchUp();
      await deleteApplySet(applySets, name);
      return {};
    },
  });
}
