import { createHash, createPublicKey, type KeyObject, sign, verify } from "node:crypto";
import { create, toJson } from "@bufbuild/protobuf";
import { type Signature, SignatureSchema } from "../../proto/gen/spokework/v1/head_pb.js";
import {
  type Executor,
  type HelmRelease,
  type LabelSelector,
  LabelSelectorSchema,
} from "../../proto/gen/spokework/v1/spec_pb.js";
import { encodeJson } from "../base/json.js";

/** What a signer agrees to. */
export type Intent =
  | { action: "apply"; digest: string }
  | { action: "delete"; orphan: boolean; skipHooks?: boolean }
  /** For clients and the hub: no agent acts on it. The digest is a variant's, or that of what it was rendered from. */
  | { action: "render"; digest: string }
  | { action: "read"; release: string; executor: string }
  | { action: "sync"; digest: string; forceConflicts: boolean; rerun: boolean; skipHooks?: boolean };

/** To read the live objects of a Helm release, with the executor's rights or else the agent's. */
export function readIntent(release: HelmRelease, executor: Executor | undefined): Intent {
  const account = executor?.subject?.serviceAccount;
  return {
    action: "read",
    release: `${release.namespace}/${release.name}`,
    executor: account ? `${account.namespace}/${account.name}` : "",
  };
}

/** One cluster by name, or a WorkSet's selector. */
export type Target = string | LabelSelector;

export function keyId(key: KeyObject): string {
  const publicKey = key.type === "public" ? key : createPublicKey(key);
  const der = publicKey.export({ type: "spki", format: "der" });
  return createHash("sha256").update(der).digest("hex").slice(0, 16);
}

function statement(name: string, target: Target, intent: Intent, signedAt: bigint): Buffer {
  const where = typeof target === "string" ? target : toJson(LabelSelectorSchema, target);
  // Named only when it is set, so that every other statement is the one that 0.1.0 signs and checks.
  const agreed = Object.entries(intent).filter(([key, value]) => key !== "skipHooks" || value);
  return encodeJson({ spokework: 1, name, target: where, signedAt, ...Object.fromEntries(agreed) });
}

export function signIntent(
  key: KeyObject,
  name: string,
  target: Target,
  intent: Intent,
  now: number = Date.now(),
): Signature {
  const signedAt = BigInt(now);
  return create(SignatureSchema, {
    keyId: keyId(key),
    value: sign(null, statement(name, target, intent, signedAt), key),
    clusterSelector: typeof target === "string" ? undefined : target,
    signedAt,
  });
}

/** Why the signature does not hold, or undefined if it does. The caller checks a signed selector. */
export function signatureProblem(
  signature: Signature | undefined,
  trusted: readonly KeyObject[],
  name: string,
  cluster: string,
  intent: Intent,
): string | undefined {
  if (!signature) return `the ${intent.action} is not signed`;
  const key = trusted.find((candidate) => keyId(candidate) === signature.keyId);
  if (!key) return `key ${signature.keyId} is not trusted on this cluster`;
  const signed = statement(name, signature.clusterSelector ?? cluster, intent, signature.signedAt);
  if (verify(null, signed, key, signature.value)) return undefined;
  return `the signature of key ${signature.keyId} is for another ${intent.action}, work or cluster`;
}
