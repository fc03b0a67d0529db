import { create } from "@bufbuild/protobuf";
import type { WorkState } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import type { TeamLimits, WorkHead } from "../../proto/gen/spokework/v1/head_pb.js";
import { ExecutorSchema, type WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { messageOf } from "../../shared/base/errors.js";
import type { Logger } from "../../shared/process/log.js";
import { specDigest, unpackBundle } from "../../shared/work/bundle.js";
import { neverRuns } from "../../shared/work/hooks.js";
import { hasTeamExecutor } from "../../shared/work/team-limits.js";
import { objectKey } from "../kube/address.js";
import { readManifests } from "./manifests.js";

/** The content of one generation of a work. It never changes, so caches may be keyed by it. */
export interface Generation {
  readonly spec: WorkSpec;
  /** The spec as it was delivered, and as it is stored. */
  readonly bundle: Uint8Array;
  /** The spec in the bundle. Present where `spec` has a team's executor in place of its own. */
  readonly written?: WorkSpec;
}

/** The generation with the team's executor, or none, in place of its own. Without a team, it is as it was written. */
export function runningAs(generation: Generation, team: TeamLimits | undefined): Generation {
  const { spec, bundle, written } = generation;
  if (!team) return written ? { spec: written, bundle } : generation;
  if (hasTeamExecutor(team, spec)) return generation;
  const { serviceAccount } = team;
  const executor =
    serviceAccount && create(ExecutorSchema, { subject: { type: "ServiceAccount", serviceAccount } });
  return { spec: { ...spec, executor }, bundle, written: written ?? spec };
}

/** The generation in a bundle, unless the bundle is missing, damaged, or not the one that the head names. */
export function readGeneration(
  head: Pick<WorkHead, "name" | "digest">,
  bundle: Uint8Array | undefined,
  log: Logger,
): Generation | undefined {
  if (!bundle) return undefined;
  try {
    const spec = unpackBundle(bundle);
    if (specDigest(spec) === head.digest) return { spec, bundle };
    log.warn({ work: head.name }, "a bundle does not have the digest that its work names");
  } catch (error) {
    log.warn({ work: head.name }, messageOf(error));
  }
  return undefined;
}

/** A work's generations. One waits, for a dependency or a hook, before it takes the enforced one's place. */
export interface Generations {
  enforced?: Generation;
  waiting?: Generation;
}

/** The generations in the parts of a stored record. */
export function readGenerations(
  { head, enforcedDigest }: WorkState,
  parts: Record<string, Uint8Array>,
  log: Logger,
): Generations {
  if (!head) return {};
  return {
    enforced: readGeneration(
      { name: head.name, digest: enforcedDigest ?? head.digest },
      parts.teamBundle ?? parts.bundle,
      log,
    ),
    waiting: readGeneration(head, parts.waiting, log),
  };
}

/** Every key that an object of the bundle may have. Without discovery, each may be namespaced or not. */
export function possibleKeys(bundle: Uint8Array): string[] {
  try {
    const spec = unpackBundle(bundle);
    return readManifests(spec)
      .filter(({ hook }) => !neverRuns(hook))
      .flatMap((manifest) =>
        [manifest.namespace || spec.defaultNamespace || "default", ""].map((namespace) =>
          objectKey({ ...manifest, namespace }),
        ),
      );
  } catch {
    // A bundle that cannot be read will never be applied.
    return [];
  }
}
