import type { ObjectChange, Preview } from "../../proto/gen/spokework/v1/status_pb.js";
import { unnamedSecret } from "../../source/render/sops/dummy-values.js";

/**
 * A previewer cannot read the name of a Secret that SOPS encrypted whole, and sends a made-up one. So the answer has a
 * Secret to create that will never exist, and any Secret to prune may be the real one.
 */
export function withoutUnnamedSecrets(preview: Preview): Preview {
  const named = preview.changes.filter(({ resourceMeta }) => !resourceMeta?.name.includes(unnamedSecret));
  if (!preview.redacted || named.length === preview.changes.length) return preview;
  const changes = named.map((change): ObjectChange => {
    const { kind, ordinal } = change.resourceMeta ?? {};
    const isDropped = kind === "Secret" && ordinal === -1;
    return isDropped ? { ...change, action: "unchanged", error: undefined, valuesNotCompared: true } : change;
  });
  return { ...preview, changes };
}
