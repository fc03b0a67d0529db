import type { MessageInitShape as Init } from "@bufbuild/protobuf";
import { readManifests } from "../../../agent/model/manifests.js";
import { firstWaveOf, waveOf } from "../../../agent/model/wave.js";
import type { HookStatus, ManifestStatus, ResourceStatus, WorkSpec } from "../../../client/index.js";
import {
  type ObjectGroupSchema,
  type ObjectRowSchema,
  Tone,
} from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { phases } from "../../../shared/work/hooks.js";
import { feedbackFields, leavingText } from "../../describe/work.js";
import { objectDetail, objectState } from "../../views/work.js";
import { stateOf } from "./parts.js";

type Row = Init<typeof ObjectRowSchema>;
type Group = Init<typeof ObjectGroupSchema>;

/** The wave of each manifest of a generation, by its ordinal. */
export type Waves = ReadonlyMap<number, number>;

export function wavesOf(spec: WorkSpec): Waves {
  const manifests = readManifests(spec);
  const firstWave = firstWaveOf(manifests.filter(({ hook }) => !hook));
  return new Map(
    manifests.map((manifest) => [manifest.ordinal, manifest.hook?.weight ?? waveOf(manifest, firstWave)]),
  );
}

function objectRow(object: ManifestStatus): Row {
  const { kind, namespace, name } = object.resourceMeta ?? {};
  const detail = objectDetail(object);
  return {
    kind,
    namespace,
    name,
    state: stateOf(objectState(object)),
    detail: detail === "-" ? "" : detail,
    conditions: object.conditions,
    feedback: feedbackFields(object).map(([field, value]) => ({ name: field, value })),
  };
}

const hookTones: Record<string, Tone> = { Succeeded: Tone.GOOD, Failed: Tone.BAD, Running: Tone.WAITING };

function hookRow({ resourceMeta, state, message }: HookStatus): Row {
  const { kind, namespace, name } = resourceMeta ?? {};
  return { kind, namespace, name, state: { text: state, tone: hookTones[state] }, detail: message };
}

/** The objects and hooks in the order in which they are applied. Without `waves`, the apply phase is one group. */
export function objectGroups(status: ResourceStatus | undefined, waves?: Waves): Group[] {
  const { manifests = [], hooks = [] } = status ?? {};
  const byWave = new Map<number, Row[]>();
  function add({ resourceMeta }: ManifestStatus | HookStatus, row: Row): void {
    const wave = waves?.get(resourceMeta?.ordinal ?? -1) ?? 0;
    const rows = byWave.get(wave) ?? [];
    rows.push(row);
    byWave.set(wave, rows);
  }
  for (const object of manifests) if (!object.leaving) add(object, objectRow(object));
  for (const hook of hooks) if (hook.phase === "apply") add(hook, hookRow(hook));

  const hasWaves = [...byWave.keys()].some((wave) => wave !== 0);
  const applied = [...byWave]
    .sort(([a], [b]) => a - b)
    .map(([wave, objects]) => ({ title: hasWaves ? `apply, wave ${wave}` : "apply", objects }));
  const leaving = {
    title: leavingText,
    objects: manifests.filter((object) => object.leaving).map(objectRow),
  };
  return phases
    .flatMap((phase) =>
      phase === "apply"
        ? [...applied, leaving]
        : [{ title: `${phase} hooks`, objects: hooks.filter((hook) => hook.phase === phase).map(hookRow) }],
    )
    .filter(({ objects }) => objects.length > 0);
}
