import type { DescMessage } from "@bufbuild/protobuf";
import type { Signature } from "../../../proto/gen/spokework/v1/head_pb.js";
import {
  type Generation,
  GenerationSchema,
  type Work,
  WorkSchema,
} from "../../../proto/gen/spokework/v1/work_pb.js";
import { extended } from "../../../shared/base/extended.js";
import type { CallContext, Service } from "../../model/call-context.js";
import type { DigestKeys } from "../../store/keyed-digests.js";

type Fields = Record<string, unknown>;
type Rewrite = (message: Fields) => Fields;

/** A signature's value is hidden too: with the public key, it would confirm a guess at the content. */
const withoutValue = (signature: Signature | undefined): Signature | undefined =>
  signature && { ...signature, value: new Uint8Array() };

function rewritesOf({ keyed }: DigestKeys): Map<DescMessage, Rewrite> {
  const work: Rewrite = (fields) => {
    const { digest = "", sync } = fields as Partial<Work>;
    return extended(fields, {
      digest: keyed(digest),
      sync: sync && { ...sync, signature: withoutValue(sync.signature) },
    });
  };
  const generation: Rewrite = (fields) => {
    const { digest = "", variantsDigest = "", signature } = fields as Partial<Generation>;
    return extended(fields, {
      digest: keyed(digest),
      variantsDigest: keyed(variantsDigest),
      signature: withoutValue(signature),
    });
  };
  return new Map<DescMessage, Rewrite>([
    [WorkSchema, work],
    [GenerationSchema, generation],
  ]);
}

/** Copies a message with the rewrites applied at any depth; undefined for a type that can hold nothing to rewrite. */
function rewriterOf(
  schema: DescMessage,
  rewrites: Map<DescMessage, Rewrite>,
  above: DescMessage[] = [],
): Rewrite | undefined {
  if (rewrites.has(schema) || above.includes(schema)) return rewrites.get(schema);
  const steps = schema.fields.flatMap((field) => {
    const rewrite = field.message && rewriterOf(field.message, rewrites, [...above, schema]);
    if (rewrite && (field.oneof || field.fieldKind === "map"))
      throw new Error(`cannot key the digests in ${field}`);
    return rewrite ? [{ name: field.localName, rewrite }] : [];
  });
  if (steps.length === 0) return undefined;
  return (message) => {
    const copy = extended(message, {});
    for (const { name, rewrite } of steps) {
      const value = message[name] as Fields | Fields[] | undefined;
      copy[name] = Array.isArray(value) ? value.map(rewrite) : value && rewrite(value);
    }
    return copy;
  };
}

/** Replaces the plain digest of every work and generation in a service's replies with the keyed one. */
export function withKeyedDigests({ descriptor, handlers }: Service, keys: DigestKeys): Service {
  const rewrites = rewritesOf(keys);
  const wrapped = descriptor.methods.map((method) => {
    const handler = handlers[method.localName] as (request: object, context: CallContext) => unknown;
    const rewrite = rewriterOf(method.output, rewrites);
    if (!rewrite) return [method.localName, handler];
    const unary = async (request: object, context: CallContext): Promise<Fields> =>
      rewrite((await handler(request, context)) as Fields);
    const stream = async function* (request: object, context: CallContext): AsyncIterable<Fields> {
      for await (const reply of handler(request, context) as AsyncIterable<Fields>) yield rewrite(reply);
    };
    return [method.localName, method.methodKind === "unary" ? unary : stream];
  });
  return { descriptor, handlers: Object.fromEntries(wrapped) };
}
