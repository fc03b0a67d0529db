import { createHash, createPublicKey, type KeyObject } from "node:crypto";
import { type Intent, signatureProblem, signIntent } from "../../shared/work/signature.js";
import { contentDigest, type Variant } from "../../shared/workset/variants.js";

// A stored variant comes back from the hub, which a signer does not trust. So each carries a signature of its own.

function intentOf(variant: Variant): Intent {
  const parts = [variant.inputDigest, variant.capabilitiesDigest, contentDigest(variant)];
  return { action: "render", digest: createHash("sha256").update(JSON.stringify(parts)).digest("hex") };
}

export function signVariant(key: KeyObject, name: string, variant: Variant): Variant {
  return { ...variant, signature: signIntent(key, name, variant.cluster, intentOf(variant)) };
}

export function isSignedBy(key: KeyObject, name: string, variant: Variant): boolean {
  return !signatureProblem(
    variant.signature,
    [createPublicKey(key)],
    name,
    variant.cluster,
    intentOf(variant),
  );
}
