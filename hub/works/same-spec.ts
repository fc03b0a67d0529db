import pLimit from "p-limit";
import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { hideSpecSecrets } from "../../shared/secrets/mask.js";
import { specDigest, unpackBundle } from "../../shared/work/bundle.js";
import type { WorkEntry } from "../index/entries.js";
import type { HubState } from "../index/hub-state.js";
import { reportStateOf } from "../index/work-state.js";

export interface SpecComparer {
  /** Whether the work's newest generation is this normalised spec, from whatever source. False if that is in doubt. */
  hasSpec(work: WorkEntry | undefined, spec: WorkSpec): Promise<boolean>;
}

/** For one call: it reads each stored bundle once. With `redacted`, Secret values do not count. */
export function specComparer({ blobs, epoch }: HubState["store"], redacted: boolean): SpecComparer {
  const given = new WeakMap<WorkSpec, string>();
  const stored = new Map<string, Promise<string | undefined>>();
  const limit = pLimit(8);

  const digestOf = (spec: WorkSpec): string =>
    specDigest({ ...(redacted ? hideSpecSecrets(spec) : spec), source: undefined });
  const load = (digest: string): Promise<string | undefined> =>
    limit(async () => digestOf(unpackBundle(await blobs.get(digest)))).catch(() => undefined);

  return {
    async hasSpec(work, spec) {
      const { digest, deleting } = work?.desired ?? {};
      if (!work || !digest || deleting || reportStateOf(work, epoch) === "HubBehind") return false;
      if (!stored.has(digest)) stored.set(digest, load(digest));
      if (!given.has(spec)) given.set(spec, digestOf(spec));
      return (await stored.get(digest)) === given.get(spec);
    },
  };
}
